#include "schema/render/freed_by.h"
#include "server/cause/rules.h"

namespace epitaph::cause {
namespace {

const char* remedy(const v1::Report& report) {
  const v1::FreedBy& freed = report.freed_by();
  const v1::Thread* victim = crashed_thread(report);
  if (freed.call() == v1::FreedBy::DLCLOSE) {
    return "Unload the library only when nothing points into it any more, or link it with "
           "-z nodelete.";
  }
  if (freed.call() == v1::FreedBy::REALLOC || freed.call() == v1::FreedBy::MREMAP) {
    return "Take every pointer into the block anew from what that call returns.";
  }
  if (victim && victim->tid() == freed.tid()) {
    return "Free or close it after its last use, and clear what points to it.";
  }
  return "Make the thread that frees or closes it wait for all its users, with a count of "
         "references or a lock. If a cleaner freed it, keep its owner reachable during the use.";
}

}  // namespace

Answer use_after_free(const Death& death) {
  if (!death.report.has_freed_by()) return {};
  const v1::FreedBy& freed = death.report.freed_by();
  LikelyCause cause{
      "use_after_free",
      freed.path().empty() ? "Memory was used after it was freed."
                           : "A mapped file was used after it was unmapped.",
      {freed_by_text(death.report),
       fmt::format("The fault is {} bytes into what was given back, {:#x}-{:#x}.",
                   death.signal.fault_address() - freed.start(), freed.start(), freed.end())},
      remedy(death.report)};
  if (freed.call() == v1::FreedBy::DLCLOSE)
    cause.summary = "A library was used after it was unloaded.";
  if (!freed.path().empty()) cause.evidence.push_back(fmt::format("It held {}.", freed.path()));
  constexpr uint64_t kLongestStep = 4096;
  const uint64_t offset = death.signal.fault_address() - freed.start();
  const v1::Access& access = death.signal.access();
  const bool may_step = access.displacement() == 0 && access.index_register().empty();
  if (offset == 0 || (offset < kLongestStep && may_step && freed.path().empty())) {
    cause.evidence.emplace_back("A loop that ran off the end of a neighbour could fault here too.");
  }
  return cause;
}

}  // namespace epitaph::cause
