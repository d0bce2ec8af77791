#include "server/cause/faulty_host.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace epitaph {

using namespace std::string_view_literals;

bool may_be_hardware(std::string_view kind, std::string_view signal, std::string_view cause) {
  constexpr std::array kCauses = {
      ""sv,          "bit_flip"sv,         "collector_crash"sv, "heap_corruption"sv, "jit_code"sv,
      "jit_crash"sv, "null_dereference"sv, "wild_jump"sv,       "wild_pointer"sv};
  const bool is_fault =
      kind == "signal" && (signal == "SIGSEGV" || signal == "SIGBUS" || signal == "SIGILL" ||
                           signal == "EXCEPTION_ACCESS_VIOLATION");
  return (is_fault || kind == "internal_error") && std::ranges::count(kCauses, cause) > 0;
}

std::optional<LikelyCause> with_faulty_host(const HostRecord& record,
                                            std::optional<LikelyCause> own) {
  // A bug that damages memory scatters its crashes too, but on every host that runs it.
  constexpr size_t kFewestGroups = 5;
  constexpr size_t kFewestOtherHosts = 2;
  constexpr size_t kLead = 4;
  if (record.lone_groups < std::max(kFewestGroups, kLead * record.most_elsewhere) ||
      record.other_hosts < kFewestOtherHosts) {
    return own;
  }
  LikelyCause cause{
      "faulty_host",
      fmt::format("The host {} crashes in many unrelated ways, which suggests its hardware.",
                  record.host),
      {fmt::format("Within {} days of this crash it had {} groups of faults that no other host has "
                   "had.",
                   kHostRecordDays, record.lone_groups),
       fmt::format("Of {} other hosts with reports of the same service and release, {}.",
                   record.other_hosts,
                   record.most_elsewhere == 0
                       ? "none has such a group"
                       : fmt::format("none has more than {}", record.most_elsewhere))},
      "Move the work elsewhere. Look for machine checks and EDAC errors in the host's kernel log, "
      "and test its memory."};
  if (own) cause.evidence.push_back("This crash alone suggests: " + own->summary);
  return cause;
}

}  // namespace epitaph
