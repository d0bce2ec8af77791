#include "schema/redact/redact.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>

#include "epitaph/v1/report.pb.h"
#include "schema/fields/missing.h"
#include "schema/redact/hs_err_filter.h"
#include "schema/redact/names.h"
#include "schema/redact/scanner.h"
#include "schema/redact/values.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

using namespace std::string_view_literals;
using redaction::Finding;
using redaction::Secrecy;
using redaction::Syntax;
using Strings = google::protobuf::RepeatedPtrField<std::string>;

constexpr std::string_view kMask = "***";
constexpr size_t kShortestSecret = 4;
constexpr size_t kShortestNumber = 6;
// A shorter secret is masked only as a whole word. A longer one also when the text ends inside it.
constexpr size_t kDistinctLength = 8;
constexpr size_t kMostSecrets = 1000;
// A copy that goes on for so long is masked even if it was cut short.
constexpr size_t kTellingLength = 48;
constexpr std::array kCommonValues = {"default"sv, "password"sv, "secret"sv, "token"sv};

void append(std::vector<Finding>& findings, const std::vector<Finding>& more) {
  findings.insert(findings.end(), more.begin(), more.end());
}

// For a name and a value that come apart.
std::vector<Finding> by_name(std::string_view name, std::string_view value, bool is_setting) {
  const Secrecy secrecy = redaction::secrecy_of(redaction::kind_of(name, is_setting), value);
  if (secrecy == Secrecy::kNone) return {};
  return {{value, secrecy}};
}

// Two passes over some texts: the first finds secrets by what surrounds them, and the second masks
// those, and each one's value wherever else it stands.
class Masking {
 public:
  explicit Masking(std::vector<std::string>& secrets) : secrets_(secrets) {}

  void learn(const std::vector<Finding>& findings) {
    constexpr size_t kLongestInner = 256;
    std::string_view outer;
    for (const auto& [value, secrecy] : findings) {
      // Findings can lie in one another to any depth, and to read them all would not be linear.
      const bool is_inner = value.begin() > outer.begin() && value.begin() < outer.end();
      if (secrecy != Secrecy::kCertain || (is_inner && value.size() > kLongestInner)) continue;
      if (value.size() > kLongestInner) outer = value;
      learn(value);
      // The value may be quoted, or may have run on into what follows it.
      const std::string_view bare = value.substr(value.starts_with('"') || value.starts_with('\''));
      const std::string_view first = bare.substr(0, bare.find_first_of(",;&)\"' "));
      if (first.size() >= kDistinctLength && !redaction::is_plain_word(first)) learn(first);
    }
  }

  // The text must stay where it is until finish(). `findings` are those that its context shows.
  void add(std::string& text, Syntax syntax, std::vector<Finding> findings = {}) {
    if (text.empty()) return;
    append(findings, redaction::scan(text, syntax));
    learn(findings);
    texts_.push_back({&text, std::move(findings)});
  }

  // Binary data keeps its length, so that offsets into it stay right.
  void add_bytes(std::string& bytes) {
    add(bytes, Syntax::kProse);
    if (!bytes.empty()) texts_.back().keep_length = !is_text(bytes);
  }

  void finish() {
    for (Text& each : texts_) {
      for (const std::string& secret : secrets_) find_copies(*each.text, secret, each.findings);
      if (!each.findings.empty()) *each.text = masked(each);
    }
  }

 private:
  struct Text {
    std::string* text;
    std::vector<Finding> findings;
    bool keep_length = false;
  };

  void learn(std::string_view value) {
    // MAX_TOKENS=4096 makes no secret of every 4096.
    const bool is_number = value.find_first_not_of("0123456789") == std::string_view::npos;
    if (value.size() < (is_number ? kShortestNumber : kShortestSecret) ||
        value.find(kMask) != std::string_view::npos || secrets_.size() >= kMostSecrets ||
        std::ranges::count(secrets_, value) > 0 ||
        std::ranges::count(kCommonValues, lower_case(value)) > 0) {
      return;
    }
    secrets_.emplace_back(value);
  }

  static void find_copies(std::string_view text, std::string_view secret,
                          std::vector<Finding>& findings) {
    const auto in_word = [&](size_t i) {
      return i < text.size() && std::isalnum(static_cast<unsigned char>(text[i]));
    };
    const bool whole_word =
        secret.size() < kDistinctLength ||
        (secret.size() < 2 * kDistinctLength && redaction::is_plain_word(secret));
    const std::string_view start = secret.substr(0, kDistinctLength);
    for (size_t at = 0; (at = text.find(start, at)) != std::string_view::npos; ++at) {
      const std::string_view rest = text.substr(at);
      const std::string_view copy(rest.begin(), std::ranges::mismatch(rest, secret).in1);
      if (copy.size() < std::min({secret.size(), rest.size(), kTellingLength})) continue;
      if (whole_word && (in_word(at - 1) || in_word(at + copy.size()))) continue;
      findings.push_back({copy, Secrecy::kCertain});
      at += copy.size() - 1;
    }
  }

  static std::string masked(Text& each) {
    std::ranges::sort(each.findings, {},
                      [](const Finding& finding) { return finding.value.data(); });
    const std::string_view text = *each.text;
    std::string out;
    const char* done = text.begin();
    for (const auto& [value, secrecy] : each.findings) {
      if (value.end() <= done) continue;
      const bool joins_last = value.begin() <= done && done != text.begin();
      if (!joins_last) out.append(done, value.begin());
      if (each.keep_length) {
        out.resize(value.end() - text.begin(), kMask[0]);
      } else if (!joins_last) {
        out += kMask;
      }
      done = value.end();
    }
    return out.append(done, text.end());
  }

  std::vector<std::string>& secrets_;
  std::vector<Text> texts_;
};

// A rule can span arguments, as in "mysql -u root -pSECRET", so they are also scanned as one line.
void add_arguments(Masking& masking, Strings& arguments) {
  std::string line;
  for (const std::string& argument : arguments) line.append(argument) += '\0';
  const std::vector<Finding> in_line = redaction::scan(line, Syntax::kCommandLine);
  auto next = in_line.begin();
  const char* start = line.data();
  const char* covered = start;
  std::string_view previous;
  for (std::string& argument : arguments) {
    const std::string_view text = argument;
    std::vector<Finding> findings;
    if (const Secrecy secrecy = redaction::secrecy_after_flag(previous, text);
        secrecy != Secrecy::kNone) {
      findings.push_back({text, secrecy});
    }
    // A key that the shell has split at its line ends.
    if (covered > start) findings.push_back({text.substr(0, covered - start), Secrecy::kPossible});
    for (; next != in_line.end() && next->value.data() <= start + text.size(); ++next) {
      const auto value = text.substr(next->value.data() - start, next->value.size());
      if (!value.empty()) findings.push_back({value, next->secrecy});
      covered = std::max(covered, next->value.end());
    }
    masking.add(argument, Syntax::kArgument, std::move(findings));
    previous = text;
    start += text.size() + 1;
  }
}

void add_environment(Masking& masking, google::protobuf::Map<std::string, std::string>& variables) {
  for (auto next = variables.begin(); next != variables.end();) {
    const auto& [name, value] = *next;
    if (redaction::is_allowed_variable(name)) {
      ++next;
      continue;
    }
    // These two of the shell's are directories.
    if (name != "PWD" && name != "OLDPWD") masking.learn(by_name(name, value, true));
    masking.learn(redaction::scan(value, Syntax::kCommandLine));
    next = variables.erase(next);
  }
  for (auto& [name, value] : variables) masking.add(value, Syntax::kCommandLine);
}

void add_annotations(Masking& masking,
                     google::protobuf::RepeatedPtrField<v1::Annotation>& annotations) {
  for (v1::Annotation& annotation : annotations) {
    const std::string& key = annotation.key();
    masking.add(*annotation.mutable_value(), Syntax::kProse,
                by_name(key, annotation.value(), redaction::is_written_as_setting(key)));
  }
}

void add_hs_err(Masking& masking, std::string& log) {
  log = redaction::without_memory(log);
  std::vector<Finding> findings;
  for (std::string_view rest = log; !rest.empty();) {
    std::string_view line = trimmed(take_line(rest));
    const std::string_view label = {
        line.begin(), std::ranges::find_if(line, [](char c) { return c == ':' || c == '='; })};
    if (label != "jvm_args" && label != "java_command" && label != "Command Line" &&
        !redaction::is_allowed_variable(label)) {
      continue;
    }
    append(findings, redaction::scan(line, Syntax::kCommandLine));
    if (label != "jvm_args") continue;
    // The log joins options with spaces. Each starts with a dash, which shows where a value ends.
    while (!line.empty()) {
      const std::string_view option = line.substr(0, line.find(" -"));
      append(findings, redaction::scan(option, Syntax::kArgument));
      line.remove_prefix(std::min(option.size() + 1, line.size()));
    }
  }
  masking.add(log, Syntax::kProse, std::move(findings));
}

void drop_secret_registers(v1::Report& report, const std::vector<std::string>& secrets) {
  const auto holds_secret = [&](const v1::Register& each) {
    const uint64_t value = each.value();
    std::string bytes(sizeof value, '\0');
    std::memcpy(bytes.data(), &value, sizeof value);
    bytes.resize(std::strlen(bytes.c_str()));
    return std::ranges::any_of(secrets, [&](const std::string& secret) {
      return bytes.size() >= std::min(secret.size(), sizeof value - 1) &&
             (secret.find(bytes) != std::string::npos || bytes.find(secret) != std::string::npos);
    });
  };
  for (v1::Thread& thread : *report.mutable_threads()) {
    auto& registers = *thread.mutable_registers();
    for (auto next = registers.begin(); next != registers.end();) {
      if (!holds_secret(*next)) {
        ++next;
        continue;
      }
      add_missing(report, "register " + next->name(), "it held a part of a secret");
      // The address that was worked out from it would give it away.
      const v1::Access& access = report.signal().access();
      if (next->name() == access.base_register() || next->name() == access.index_register()) {
        report.mutable_signal()->clear_access();
      }
      next = registers.erase(next);
    }
  }
}

}  // namespace

void Redactor::redact(v1::Report& report) {
  Masking masking(secrets_);
  if (report.has_process()) {
    add_arguments(masking, *report.mutable_process()->mutable_arguments());
    add_environment(masking, *report.mutable_process()->mutable_environment());
  }
  if (report.has_jvm()) {
    add_arguments(masking, *report.mutable_jvm()->mutable_options());
    masking.add(*report.mutable_jvm()->mutable_command(), Syntax::kCommandLine);
    masking.add(*report.mutable_jvm()->mutable_heap_dump(), Syntax::kProse);
    masking.add(*report.mutable_jvm()->mutable_flight_recording(), Syntax::kProse);
  }
  masking.add(*report.mutable_message(), Syntax::kProse);
  for (auto& each : *report.mutable_exceptions())
    masking.add(*each.mutable_message(), Syntax::kProse);
  add_annotations(masking, *report.mutable_annotations());
  for (v1::Thread& thread : *report.mutable_threads()) {
    if (!thread.name().empty()) masking.add(*thread.mutable_name(), Syntax::kProse);
    if (thread.has_virtual_thread()) masking.add(*thread.mutable_virtual_thread(), Syntax::kProse);
    add_annotations(masking, *thread.mutable_annotations());
  }
  if (report.has_freed_by()) {
    masking.add(*report.mutable_freed_by()->mutable_name(), Syntax::kProse);
    masking.add(*report.mutable_freed_by()->mutable_path(), Syntax::kProse);
  }
  for (auto& each : *report.mutable_breadcrumbs())
    masking.add(*each.mutable_text(), Syntax::kProse);
  for (auto& each : *report.mutable_missing()) masking.add(*each.mutable_why(), Syntax::kProse);
  for (auto& each : *report.mutable_blobs()) masking.add_bytes(*each.mutable_data());
  for (v1::Attachment& each : *report.mutable_attachments()) {
    if (each.name() == "hs_err") {
      add_hs_err(masking, *each.mutable_data());
    } else {
      masking.add_bytes(*each.mutable_data());
    }
  }
  masking.finish();
  drop_secret_registers(report, secrets_);
}

std::string Redactor::redact_hs_err(std::string_view log) {
  Masking masking(secrets_);
  std::string text(log);
  add_hs_err(masking, text);
  masking.finish();
  return text;
}

}  // namespace epitaph
