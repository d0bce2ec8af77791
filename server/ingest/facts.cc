#include "server/ingest/facts.h"

#include <algorithm>
#include <unordered_set>

#include "schema/render/names.h"
#include "schema/text/text.h"
#include "server/grouping/signature.h"
#include "server/ingest/twins.h"

namespace epitaph {
namespace {

constexpr size_t kMostAnnotations = 256;
constexpr size_t kMostFunctions = 1024;
constexpr size_t kMostBuilds = 1024;
constexpr size_t kShortStack = 64;

// No database takes NUL as text.
std::string term_text(std::string_view text) {
  std::string term = shortened(text, kMaxTermBytes);
  std::ranges::replace(term, '\0', ' ');
  return term;
}

}  // namespace

void Facts::Set::add(Field field, std::string_view text) {
  if (text.empty()) return;
  members += static_cast<char>(field);
  if (text.size() <= kMaxTermBytes && text.find('\0') == text.npos) {
    members += text;
  } else {
    members += term_text(text);
  }
  members += '\0';
}

void Facts::Set::close() {
  if (!members.empty()) name = fmt::format("{:016x}", stable_hash(members));
}

void Facts::Set::intern(Edit& edit, Field field, std::vector<Term>& terms) const {
  if (members.empty()) return;
  const auto [set, is_new] = edit.intern(field, name);
  terms.push_back(set);
  for (std::string_view rest = is_new ? members : std::string_view(); !rest.empty();) {
    const std::string_view text = rest.substr(1, rest.find('\0') - 1);
    edit.add_member(edit.intern(static_cast<Field>(rest[0]), text).term, set.code);
    rest.remove_prefix(text.size() + 2);
  }
}

Facts::Facts(const v1::Report& report)
    : pid_(std::max(report.process().pid(), 0)),
      captured_process_(report.source() == v1::Report::HS_ERR ? 0 : process_mark(report)) {
  const auto add = [&](Field field, std::string_view text) {
    if (!text.empty()) texts_.emplace_back(field, term_text(text));
  };
  const v1::Thread* thread = crashed_thread(report);
  add(Field::kService, report.service());
  add(Field::kRelease, report.release());
  add(Field::kHost, report.host().name());
  add(Field::kKind, kind_name(report.kind()));
  add(Field::kSignal, report.signal().name());
  add(Field::kJvm, report.jvm().version());
  add(Field::kCollector, report.jvm().collector());
  add(Field::kArch, report.host().arch());
  add(Field::kOs, report.host().os());
  add(Field::kKernel, report.host().kernel());
  add(Field::kCpu, report.host().cpu());
  add(Field::kThread, thread ? std::string_view(thread->name()) : "");
  add(Field::kSource, report.source() ? lower_case(v1::Report::Source_Name(report.source())) : "");
  add(Field::kMessage, trimmed(report.message()));
  add(Field::kException, report.exception_type());
  add_stack(report);
  add_annotations(report);

  size_t builds = 0;
  for (const v1::Module& module : report.modules()) {
    const bool lacks_lines = module.symbols() && module.symbols() < v1::Module::DWARF;
    if (lacks_lines && ++builds <= kMostBuilds) builds_.add(Field::kBuild, module.build_id());
  }
  builds_.close();
}

void Facts::add_stack(const v1::Report& report) {
  const auto frames = crashed_frames(report);
  std::unordered_set<std::string_view> seen;
  const v1::Module* previous = nullptr;
  for (const v1::Frame* frame : frames) {
    // A deep stack is a recursion. In a short one, repeats cost less than looking for them.
    if (frames.size() > kShortStack && !frame->function().empty() &&
        (seen.size() == kMostFunctions || !seen.insert(frame->function()).second)) {
      continue;
    }
    // The names of hidden classes hold an address, so each would be a new term.
    if (frame->function().find("0x") == std::string::npos || frame->has_module()) {
      stack_.add(Field::kFunction, without_parameters(frame->function()));
    }
    const v1::Module* module = module_of(report, *frame);
    if (module && module != previous) stack_.add(Field::kModule, file_name(module->path()));
    previous = module;
  }
  stack_.close();
}

// The crashed thread's come first.
void Facts::add_annotations(const v1::Report& report) {
  const auto add = [&](const v1::Annotation& annotation) {
    if (annotations_.size() == kMostAnnotations) return;
    std::string key = term_text(lower_case(annotation.key()));
    const auto same = [&](const auto& known) { return known.first == key; };
    if (key.empty() || annotation.value().empty() || std::ranges::any_of(annotations_, same))
      return;
    annotations_.emplace_back(std::move(key), term_text(annotation.value()));
  };
  if (const v1::Thread* thread = crashed_thread(report)) {
    std::ranges::for_each(thread->annotations(), add);
  }
  std::ranges::for_each(report.annotations(), add);
}

std::vector<Term> Facts::intern(Edit& edit) const {
  std::vector<Term> terms;
  terms.reserve(texts_.size() + annotations_.size() + 4);
  if (pid_) terms.push_back({Field::kPid, pid_});
  if (captured_process_) terms.push_back({Field::kCapturedProcess, captured_process_});
  for (const auto& [field, text] : texts_) terms.push_back(edit.intern(field, text).term);
  stack_.intern(edit, Field::kStack, terms);
  builds_.intern(edit, Field::kBuilds, terms);
  for (const auto& [key, value] : annotations_) {
    const Field field = annotation_field(edit.intern(Field::kAnnotation, key).term.code);
    terms.push_back(edit.intern(field, value).term);
  }
  std::ranges::sort(terms);
  return terms;
}

}  // namespace epitaph
