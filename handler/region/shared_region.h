#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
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
  // The client does not die of a signal when it is released.
  bool runs_on() const {
    return raw.cause != handoff::Cause::kSignal && raw.cause != handoff::Cause::kVm;
  }
  bool has_signal() const { return raw.fault.signal != 0; }
  // Otherwise the pc of `registers` is a return address.
  bool interrupted() const { return has_signal() || raw.cause == handoff::Cause::kSummoned; }
};

struct ThreadRegisters {
  pid_t tid;  // as the client sees it
  Registers registers;
};

// What a service and its forks have seen of their children since the last look.
struct ChildNews {
  std::vector<pid_t> forked;
  std::vector<std::pair<pid_t, int>> killed;  // with the signal
  bool has_more = false;  // a fork is under way, or there are children that only /proc shows
};

// The handler's side of one client's region: schema/handoff/messages.h has the protocol, and
// contents.h puts the region into a report. It stays valid after the client's death. The daemon
// and a worker may each open the same one.
class SharedRegion {
 public:
  // Seals the memfd, checks its size and maps it. The descriptor is not kept.
  static Result<SharedRegion> open(int fd);
  // For a process that has made no request.
  static Result<SharedRegion> blank();
  // The same for the State. One that fails the checks is left out.
  void open_state(int fd);

  const handoff::Region& raw() const { return *region_; }
  // Null for a process that has not called the API.
  const handoff::State* state() const { return state_.get(); }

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

  // True for the first caller alone. The client then asks for no more such reports.
  bool claim_constructed_oom();

  bool has_vm() const;
  uint32_t origin() const;
  void set_labels(std::string_view service, std::string_view release);
  void set_stopping(handoff::Stopping stopping);

  // These are as in handoff::Exit.
  bool declines_exit_record() const;
  std::string exception_text() const;
  std::string printed_text() const;

  // For an exec that the client did not see.
  void mark_exec();
  std::string next_program() const;

  bool has_announced_children() const;
  ChildNews take_child_news();

 private:
  struct Unmap {
    size_t size;
    void operator()(void* memory) const;
  };

  explicit SharedRegion(handoff::Region* region) : region_(region, {sizeof *region}) {}
  void set_turn(handoff::Turn turn);
  // Sleeps while it is `turn`, for a few milliseconds at most. Returns whether it still is.
  bool doze(handoff::Turn turn) const;

  std::unique_ptr<handoff::Region, Unmap> region_;
  std::unique_ptr<handoff::State, Unmap> state_{nullptr, {sizeof(handoff::State)}};
};

}  // namespace epitaph
