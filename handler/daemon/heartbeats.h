#pragma once

#include <memory>
#include <string>

#include "handler/daemon/event_loop.h"
#include "handler/daemon/watched_time.h"
#include "schema/base/deadline.h"

namespace epitaph {

// Tells the server what this handler watches: a few seconds after its start or after a change, then
// at each interval, and as it leaves. An uploader carries each. Without a server it does nothing.
class Heartbeats {
 public:
  // A `resident` handler is there to be connected to, so it is idle if nothing has.
  Heartbeats(EventLoop& loop, const HandlerSettings& settings, bool resident);

  // Counts one process for as long as the result is kept, which must not outlive this.
  [[nodiscard]] std::shared_ptr<void> watch(const Subject& subject,
                                            std::string_view vm_command = "");

  // Says that the silence to come is no loss. If the handler stays after all, its next heartbeat
  // takes that back. One that has been too brief to send any sends none, unless it `has_filed` a
  // report, whose release would otherwise be unknown.
  void leave(bool has_filed);
  // Whether that last heartbeat is still worth waiting for. This ends within two seconds.
  bool is_leaving() const { return static_cast<bool>(patience_); }
  // In a fork that takes over from a handler that has left.
  void resume();

  void reaped(pid_t pid, int status);

 private:
  void send_soon();
  void send_in(std::chrono::milliseconds delay);
  void send(bool leaving);

  EventLoop& loop_;
  const HandlerSettings& settings_;
  bool resident_;
  std::string id_;
  WatchedTime watched_;
  uint64_t sequence_ = 0;
  pid_t uploader_ = 0;  // of the latest
  bool is_failing_ = false;
  bool has_left_ = false;
  std::chrono::milliseconds soon_;
  Deadline next_ = Deadline::after({});
  EventLoop::Wait timer_;
  EventLoop::Wait patience_;
};

}  // namespace epitaph
