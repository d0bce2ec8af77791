#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "handler/target/registers.h"
#include "schema/base/result.h"
#include "schema/handoff/region.h"

namespace epitaph {

class Memory;

// A validated copy of what a client asked for.
struct ClientRequest {
  handoff::Request raw;
  Registers registers;  // where the requesting thread's walk starts

  pid_t tid() const { return raw.fault.tid; }  // as the client sees it
  bool snapshot() const { return raw.cause == handoff::Cause::kSnapshot; }
  // Otherwise the pc of `registers` is a return address.
  bool interrupted() const { return raw.fault.signal != 0; }
};

struct ThreadRegisters {
  pid_t tid;  // as the client sees it
  Registers registers;
};

// How a process that made no crash request has ended.
enum class Death : uint8_t { kNone, kSignal, kKilled, kOomKilled, kVanished };

// The handler's side of one client's region: schema/handoff/messages.h has the protocol, and
// contents.h puts the region into a report. It stays valid after the client's death. The daemon
// and a worker may each open the same one.
class SharedRegion {
 public:
  // Checks the memfd's size and seals, and maps it. The descriptor is not kept.
  static Result<SharedRegion> open(int fd);

  const handoff::Region& raw() const { return *region_; }

  // These two never block.
  handoff::Turn turn() const;
  // Sets kAccepted and returns the request, if one is waiting. A malformed one is released.
  Result<ClientRequest> accept();
  // The request again, after accept().
  Result<ClientRequest> request() const;
  // Ends a request or a farewell. It may come before the ptrace detach, which is faster.
  void release();

  // For a worker that ptrace refused. Has the client stop `tids`, and returns the registers of
  // those that did within a second, which leaves out the requesting thread. They stay stopped
  // until run_callbacks() or release().
  std::vector<ThreadRegisters> park_threads(std::span<const pid_t> tids, Memory& memory);

  // For a worker, when the request has callbacks, after the detach and before release(). `pid` and
  // `tid` are the requester's as the handler sees them, or 0. Returns false when the thread never
  // came back from them; a crashed client then has to be killed.
  bool run_callbacks(pid_t pid, pid_t tid);

  handoff::Ending ending() const;
  // Before one is sent.
  void announce_lifeline();
  bool refuses_lifelines() const;

  // For a client that has ended without a crash request. `wait_status` is as from waitpid, and
  // `oom_kill` says that its cgroup has counted one more. kSignal is a fault that the client never
  // saw, as on a thread without an alternate stack.
  Death death(std::optional<int> wait_status, bool oom_kill) const;

 private:
  struct Unmap {
    void operator()(handoff::Region* region) const;
  };

  explicit SharedRegion(handoff::Region* region) : region_(region) {}
  void set_turn(handoff::Turn turn);
  // Sleeps while it is `turn`, for a few milliseconds at most. Returns whether it still is.
  bool doze(handoff::Turn turn) const;

  std::unique_ptr<handoff::Region, Unmap> region_;
};

}  // namespace epitaph
