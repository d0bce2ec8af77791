// The life of one client as its handler sees it, and which ends are deaths. No system calls.
//
//   kConnected -> kGreeting -> kRunning -> kDetached -> kExeced
//                                 |            |           |
//                                 +------------+-----------+-> kEnded ---> kDone
//                                 +------------+-------------> kCrashed -> kDone
//
// Any stage also leads to kDone when a later connection of the same process takes over.
#pragma once

#include <cstdint>
#include <optional>

#include "handler/worker/job.h"
#include "schema/handoff/region.h"

namespace epitaph {

class ClientLife {
 public:
  enum class Stage : uint8_t {
    kConnected,  // no hello yet
    kRelaying,   // it brings the connections of processes in a chroot, and has no client
    kGreeting,   // /proc is being read, and its messages wait
    kRunning,
    kDetached,  // the connection has closed, but the process may be running
    kExeced,    // another program has its pid, and may have no client
    kCrashed,   // it has asked for the report of its death, so its end files nothing
    kEnded,     // we may yet learn how
    kDone,
  };
  enum class Event : uint8_t {
    kHello,
    kRelay,
    kFactsRead,
    kDisconnected,
    kCrashRequest,
    kExecOfOrigin,  // whose wait status we can hope for
    kExec,
    kProcessEnded,
    kRetired,
  };

  Stage stage() const { return stage_; }
  bool is(Stage stage) const { return stage_ == stage; }
  // Returns false, and stays, for an event that means nothing at this stage.
  bool on(Event event);

 private:
  Stage stage_ = Stage::kConnected;
};

// What is known of a service that has ended without a crash request.
struct ServiceEnd {
  handoff::Ending ending = handoff::Ending::kUnmarked;
  bool is_origin = false;
  std::optional<int> wait_status;
  bool oom_kill = false;         // its cgroup counted one as it died
  bool follows_a_crash = false;  // another process has just had its report
  bool told_to_stop = false;
  std::optional<int> exit_code;  // as the client has told it, which it does if it wants a record
  bool wants_exit_record = true;
};
Death death_of(const ServiceEnd& end);

// Not zero, nor what a JVM or a shell makes of a signal that asks it to stop.
bool is_bad_status(int exit_code);

// What is known of a helper that a service has kept for a while.
struct HelperEnd {
  int signal = 0;  // 0 for an exit, and where nobody has seen the status
  bool seen_by_parent = false;
  bool is_worker = false;  // a fork of the service
  bool is_daemon = false;  // a worker that has outlived its parent
  bool has_client = false;
  bool killed_on_purpose = false;  // by a process with the client
  bool oom_kill = false;
  bool follows_a_crash = false;
};
Death death_of(const HelperEnd& end);

}  // namespace epitaph
