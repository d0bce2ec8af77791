#pragma once

#include <memory>
#include <optional>

#include "handler/daemon/client.h"
#include "handler/daemon/client_life.h"
#include "handler/daemon/event_loop.h"
#include "handler/daemon/snapshot_orders.h"
#include "handler/daemon/worker_pool.h"

namespace epitaph {

// The handler's side of one connection, from its accept to the end of the client's process. It
// turns what happens into the events of a ClientLife. schema/handoff/messages.h has the protocol.
class Session {
 public:
  // What a session needs from the daemon. None of these destroys a session at once.
  struct Owner {
    EventLoop& loop;
    WorkerPool& workers;
    Inquiries& inquiries;
    std::function<void(UniqueFd)> adopt;
    std::function<void(Session&)> greeted;
    // Its facts are known, or its pending death has to be made anew.
    std::function<void(Session&)> running;
    std::function<void(Session&)> has_children;
    std::function<void(pid_t target)> announces_kill;
    std::function<void(SnapshotCall)> orders_snapshot;
    std::function<void(Client&)> told_to_stop;
    // Whether the request is to have a report.
    std::function<bool(Client&, const ClientRequest&)> admits;
    std::function<bool(const Client&)> dies_with;
    // For a service that has ended without a crash request. It may retire the session instead.
    std::function<void(Session&, std::optional<int> wait_status)> ended;
    // The client is still there during this call.
    std::function<void(Session&, bool crashed)> done;
  };

  Session(const Owner& owner, UniqueFd connection);

  const ClientLife& life() const { return life_; }
  // Null before the hello, and once it is done.
  const std::shared_ptr<Client>& client() const { return client_; }

  void read();
  // As Client::make_pending_death, for a service that is connected and running.
  Result<> make_pending_death(const HandlerSettings& settings, bool bound);

  // Deals with whatever has happened and has not been dealt with.
  void catch_up();
  // For a client that was our own child.
  void reaped(int wait_status);
  // Stops waiting for the client, and files nothing more about it.
  void retire();

 private:
  void advance(ClientLife::Event event);
  Result<> take(Packet& packet);
  Result<> take_first(handoff::Type type, Packet& packet);
  Result<> take_relayed(handoff::Type type, Packet& packet);
  void observe_client(std::function<void()> then);
  void start_running();
  void disconnect();
  void look_at_region();
  void look_at_image();
  void take_image(Image image);
  void take_request();
  void conclude(bool farewell);
  void process_ended();

  const Owner& owner_;
  ClientLife life_;
  UniqueFd connection_;
  std::shared_ptr<Client> client_;
  UniqueFd error_file_;
  std::optional<int> wait_status_;
  int looks_at_region_ = 0;
  int looks_for_status_ = 0;
  EventLoop::Wait messages_;
  EventLoop::Wait process_end_;
  EventLoop::Wait timer_;
  EventLoop::Wait reading_;
};

}  // namespace epitaph
