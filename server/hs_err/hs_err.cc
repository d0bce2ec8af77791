#include "server/hs_err/hs_err.h"

#include <fmt/format.h>
#include <openssl/sha.h>
#include <utf8.h>

#include <algorithm>
#include <array>

#include "schema/fields/missing.h"
#include "schema/redact/redact.h"
#include "schema/text/text.h"
#include "server/hs_err/sections.h"

namespace epitaph {
namespace {

using hs_err::Log;

constexpr size_t kMaxAttachmentBytes = size_t{3} << 20;

// From the few lines that tell one crash from another, so that it survives a change of line ends,
// output around the log, and a change to this parser.
std::string crash_id(const Log& log) {
  std::string identity;
  for (const std::string_view line : log.header()) {
    if (line.find("pid=") != std::string_view::npos || line.starts_with("Native memory"))
      identity += line;
  }
  for (const char* label :
       {"# JRE version:", "Time:", "time:", "Current thread", "Stack:", "siginfo:"}) {
    identity += log.value(label);
  }
  std::erase_if(identity, [](char c) { return c <= ' ' || c > '~'; });
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(identity.data()), identity.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(std::span(digest).first(16), ""));
}

// Thread lists and heap regions make the middle of a log long. Its two ends say the most.
void cut_to_size(v1::Attachment& attachment) {
  std::string& text = *attachment.mutable_data();
  if (text.size() <= kMaxAttachmentBytes) return;
  text.replace(kMaxAttachmentBytes / 2, text.size() - kMaxAttachmentBytes, "\n<cut by Epitaph>\n");
  attachment.set_truncated(true);
}

std::optional<v1::Report> parse_one(std::string text, int64_t fallback_time_us) {
  const Log log(text);
  v1::Report report;
  const auto site = hs_err::read_error(log, report);
  if (!site) return std::nullopt;
  report.set_format_version(1);
  report.set_id(crash_id(log));
  report.set_source(v1::Report::HS_ERR);
  hs_err::read_time(log, fallback_time_us, report);
  hs_err::read_system(log, report);
  hs_err::read_modules(log, report);
  hs_err::read_threads(log, *site, report);
  if (log.from("END.").empty() && log.from("elapsed time:").empty())
    add_missing(report, "the end of the log", "it was cut off");
  if (report.threads_size() > 1)
    add_missing(report, "the other threads' stacks", "an hs_err log does not have them");

  v1::Attachment& attachment = *report.add_attachments();
  attachment.set_name("hs_err");
  attachment.set_data(std::move(text));
  Redactor().redact(report);
  cut_to_size(attachment);
  // From the masked text, because a register can hold a piece of a secret.
  hs_err::read_registers(Log(attachment.data()), *report.mutable_threads(0));
  hs_err::read_evidence(log, *site, report);
  return report;
}

// The console's copy of a header, next to the whole log of the same crash.
bool repeats(const v1::Report& header, const v1::Report& whole) {
  const auto error_line = [](const v1::Report& report) {
    std::string_view text = report.attachments(0).data();
    text.remove_prefix(text.rfind('\n', text.find(", pid=")) + 1);
    return take_line(text);
  };
  return header.attachments(0).data().find("\n---------------  ") == std::string::npos &&
         error_line(header) == error_line(whole);
}

// PowerShell's redirection and Notepad write UTF-16.
std::string from_utf16(std::string_view content) {
  const size_t high = content.starts_with("\xff\xfe") ? 1 : 0;
  std::u16string units;
  for (size_t i = 2; i + 1 < content.size(); i += 2) {
    units += static_cast<char16_t>(static_cast<uint8_t>(content[i + high]) << 8 |
                                   static_cast<uint8_t>(content[i + 1 - high]));
  }
  // The library reads past a text that ends in half a character.
  units += u'\n';
  std::string text;
  utf8::unchecked::utf16to8(units.begin(), units.end(), std::back_inserter(text));
  return text;
}

}  // namespace

Result<std::vector<v1::Report>> parse_hs_err(std::string_view content, int64_t fallback_time_us) {
  if (content.size() > kMaxHsErrBytes)
    return failure("it is larger than {} MiB", kMaxHsErrBytes >> 20);
  for (const char* magic : {"\x1f\x8b", "PK\3\4", "\x28\xb5\x2f\xfd", "\xfd\x37zXZ", "BZh"}) {
    if (content.starts_with(magic)) return failure("it is compressed: unpack it first");
  }
  const bool wide = content.starts_with("\xff\xfe") || content.starts_with("\xfe\xff");
  auto logs = hs_err::find_logs(wide ? from_utf16(content) : std::string(content));
  if (!logs) return logs.error();

  std::vector<v1::Report> reports;
  for (std::string& text : *logs) {
    auto report = parse_one(std::move(text), fallback_time_us);
    if (!report) continue;
    if (!reports.empty() && repeats(*report, reports.back())) continue;
    if (!reports.empty() && repeats(reports.back(), *report)) reports.pop_back();
    reports.push_back(std::move(*report));
  }
  if (!reports.empty()) return reports;
  if (trimmed(content).empty()) return failure("it is empty");
  if (!logs->empty()) return failure("the hs_err log in it ends before it names the error");
  return failure(
      "it is no hs_err log: no line says \"# A fatal error has been detected\" or "
      "\"# There is insufficient memory\"");
}

}  // namespace epitaph
