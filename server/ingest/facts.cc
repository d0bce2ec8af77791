#include "server/ingest/facts.h"

#include <algorithm>
#include <unordered_set>

#include "schema/render/names.h"
#include "schema/text/text.h"
#include "server/cause/cause.h"
#include "server/grouping/signature.h"
#include "server/ingest/twins.h"

namespace epitaph {
namespace {

constexpr size_t kMostAnnotations = 256;
constexpr size_t kMostNames = 1024;
constexpr int64_t kYear2000Us = 946'684'800 * kSecondUs;

// A clock that is ahead, or was never set, would put the report where no one looks for it.
int64_t believable_time(int64_t time_us) {
  const int64_t now = now_us();
  return time_us > now || time_us < kYear2000Us ? now : time_us;
}

void add_name(std::vector<std::string>& names, std::string_view name) {
  if (!name.empty() && names.size() < kMostNames) names.push_back(stored_text(name));
}

// Makes each list a set. Returns an id for them together, or nothing if all are empty.
std::string close_sets(std::initializer_list<std::vector<std::string>*> lists) {
  uint64_t hash = stable_hash("");
  bool has_any = false;
  for (std::vector<std::string>* names : lists) {
    std::ranges::sort(*names);
    names->erase(std::ranges::unique(*names).begin(), names->end());
    for (const std::string& name : *names)
      hash = stable_hash({name.c_str(), name.size() + 1}, hash);
    hash = stable_hash(std::string(1, '\0'), hash);
    has_any |= !names->empty();
  }
  return has_any ? fmt::format("{:016x}", hash) : "";
}

StackRecord crashed_stack(const v1::Report& report) {
  StackRecord stack;
  std::unordered_set<std::string_view> functions;
  std::unordered_set<const v1::Module*> modules;
  for (const v1::Frame* frame : crashed_frames(report)) {
    // The names of hidden classes hold an address, so each would make another stack.
    const bool is_hidden =
        frame->function().find("0x") != std::string::npos && !frame->has_module();
    if (!is_hidden && functions.insert(frame->function()).second) {
      add_name(stack.functions, without_parameters(frame->function()));
    }
    const v1::Module* module = module_of(report, *frame);
    if (module && modules.insert(module).second) add_name(stack.modules, file_name(module->path()));
  }
  return stack;
}

// The crashed thread's hide the process's of the same key, but for those of virtual threads.
void add_annotations(const v1::Report& report, ReportRecord& record) {
  std::unordered_set<std::string> seen;
  const auto add = [&](const v1::Annotation& annotation) {
    if (record.annotations.size() == kMostAnnotations || annotation.key().empty() ||
        annotation.value().empty() || !seen.insert(lower_case(annotation.key())).second) {
      return;
    }
    record.annotations.emplace(stored_text(annotation_search_key(annotation.key())),
                               stored_text(annotation.value()));
  };
  if (const v1::Thread* thread = crashed_thread(report)) {
    std::ranges::for_each(thread->annotations(), add);
  }
  std::ranges::for_each(report.annotations(), add);
}

}  // namespace

NewReport facts_of(const v1::Report& report) {
  NewReport facts{
      {.id = report.id(),
       .time_us = believable_time(report.time_us()),
       .crashes = static_cast<int64_t>(report.suppressed()) + 1,
       .pid = std::max(report.process().pid(), 0),
       .process_mark = report.source() == v1::Report::HS_ERR ? 0 : process_mark(report)},
      crashed_stack(report)};
  ReportRecord& record = facts.record;
  const auto set = [&](Field field, std::string_view text) { record[field] = stored_text(text); };
  set(Field::kService, report.service());
  set(Field::kRelease, report.release());
  set(Field::kHost, report.host().name());
  set(Field::kPod, report.host().pod().name());
  set(Field::kNamespace, report.host().pod().namespace_());
  set(Field::kNode, report.host().pod().node());
  set(Field::kKind, kind_name(report.kind()));
  set(Field::kSignal, report.signal().name());
  set(Field::kJvm, report.jvm().version());
  set(Field::kCollector, report.jvm().collector());
  set(Field::kArch, report.host().arch());
  set(Field::kOs, report.host().os());
  set(Field::kKernel, report.host().kernel());
  set(Field::kCpu, report.host().cpu());
  set(Field::kMessage, trimmed(report.message()));
  set(Field::kException, report.exception_type());
  if (const v1::Thread* thread = crashed_thread(report)) set(Field::kThread, thread->name());
  if (report.source()) set(Field::kSource, lower_case(v1::Report::Source_Name(report.source())));
  if (const auto cause = likely_cause(report)) set(Field::kCause, cause->name);
  add_annotations(report, record);
  take_pod_from_annotations(record);

  for (const v1::Module& module : report.modules()) {
    const bool lacks_lines = module.symbols() && module.symbols() < v1::Module::DWARF;
    if (lacks_lines) add_name(facts.builds, module.build_id());
  }
  record.stack = close_sets({&facts.stack.functions, &facts.stack.modules});
  record.build_set = close_sets({&facts.builds});
  return facts;
}

}  // namespace epitaph
