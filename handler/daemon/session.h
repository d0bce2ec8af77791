#pragma once

#include <memory>
#include <optional>

#include "handler/daemon/client.h"
#include "handler/daemon/event_loop.h"
#include "handler/daemon/worker_pool.h"

namespace epitaph {

// The handler's side of one connection, from its hello to the end of the client's process.
// schema/handoff/messages.h has the protocol.
class Session {
 public:
  // What a session needs from the daemon. None of these destroys a session at once.
  struct Owner {
    EventLoop& loop;
    WorkerPool& workers;
    std::function<void(UniqueFd)> adopt;
    std::function<void(Session&)> greeted;
    std::function<void()> lacks_will;
    std::function<void(Session&)> finished;
    std::function<bool(const Client&)> dies_with;
    // For every client whose process has ended. After a crash request, the status is given as 0.
    std::function<void(const std::shared_ptr<Client>&, std::optional<int> wait_status)> ended;
  };

  Session(const Owner& owner, UniqueFd connection);

  // Null before the hello, and once there is nothing more to do for it.
  const std::shared_ptr<Client>& client() const { return client_; }
  // The client has ended, and we may yet learn how.
  bool awaits_status() const { return client_ && looks_for_status_ > 0; }

  void read();
  // As Client::make_will, for a client that is connected and has not crashed.
  Result<> make_will(const HandlerSettings& settings, bool bound);

  // Deals with whatever has happened and has not been dealt with.
  void catch_up();
  // For a client that was our own child.
  void reaped(int wait_status);
  // Stops waiting for the client, and files nothing more about it.
  void retire();

 private:
  Result<> take(Packet& packet);
  Result<> greet(Packet& hello);
  void disconnect();
  void look_later();
  void look_at_region();
  void take_request();
  void conclude(bool farewell);
  void process_ended(std::optional<int> wait_status);

  const Owner& owner_;
  UniqueFd connection_;
  std::shared_ptr<Client> client_;
  UniqueFd error_file_;
  bool crashed_ = false;
  int looks_without_image_ = 0;
  int looks_for_status_ = 0;
  EventLoop::Wait messages_;
  EventLoop::Wait process_end_;
  EventLoop::Wait next_look_;
};

}  // namespace epitaph
