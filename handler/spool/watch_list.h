// The processes that handlers are watching, for the next handler to find: STATE/spool/watched.
//
//   ID.lifeline   a FIFO (schema/handoff/messages.h), locked by whoever watches the process. Its
//                 time of modification is zero until the client signs off
//   ID.record     a Header, then the serialized report to file if the process vanishes
//
// A report of the process's death has the same id, and filing it removes both. Nothing here is
// made durable, since that would put an fsync into the start of every process.
#pragma once

#include <string>
#include <vector>

#include "handler/spool/policy.h"
#include "handler/spool/spool.h"

namespace epitaph {
namespace v1 {
class Report;
}

// An entry that nobody was watching, and whose lock is now ours.
struct StaleEntry {
  std::string id;
  UniqueFd lifeline;  // readable once the process has signed off or ended

  bool ended() const;
};

class WatchList {
 public:
  explicit WatchList(const Spool& spool) : path_(spool.path() + "/watched") {}
  explicit WatchList(const std::string& state_directory)
      : path_(state_directory + "/spool/watched") {}

  // An entry is made in this order. The first returns the watcher's end, with the lock, and the
  // second the client's. `certain` says that an end without a sign-off can only be a death. It may
  // be described anew.
  Result<UniqueFd> add(const std::string& id) const;
  UniqueFd open_lifeline(const std::string& id) const;
  Result<> describe(const v1::Report& report, int64_t start_tick, bool certain) const;

  void remove(const std::string& id) const;

  std::vector<StaleEntry> claim_stale_entries() const;

  // For an entry that has ended: files its record, counts it as a loss, or finds that it has
  // signed off. Then removes it. `lives` is for a process that has only closed its descriptors.
  Result<> recover(const StaleEntry& entry, const Spool& spool, const SpoolPolicy& policy,
                   bool (*lives)(pid_t, int64_t start_tick)) const;

 private:
  std::string lifeline_path(const std::string& id) const;
  std::string record_path(const std::string& id) const;
  std::string draft_path(const std::string& id) const { return record_path(id) + ".new"; }

  std::string path_;
};

}  // namespace epitaph
