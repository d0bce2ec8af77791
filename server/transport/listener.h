// Accepts the TCP connections of one port, for gRPC and HTTP alike.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "schema/base/result.h"
#include "schema/base/unique_fd.h"
#include "schema/channel/address.h"

namespace epitaph {

// It outlasts any error of accept(). When the port has its most connections, or the process has no
// descriptor left, it shuts down those that have gone longest without an answer. So peers that are
// idle or slow cannot keep others out. Thread-safe.
class Listener {
 public:
  // Takes a non-blocking socket, on the listener's thread. It must not block.
  using Receiver = std::function<void(UniqueFd socket)>;

  // While one exists, the server is working for that peer, and its connection stays.
  class Answering {
   public:
    // A port is all that every transport can tell of its peer. Two peers seldom share one, and
    // then both stay.
    Answering(Listener& listener, uint16_t peer_port);
    Answering(const Answering&) = delete;
    ~Answering();

   private:
    Listener& listener_;
    uint16_t peer_port_;
  };

  // Listens on each address of the host, and "::" is all of IPv4 and IPv6. Port zero means any.
  static Result<std::unique_ptr<Listener>> open(const NetworkAddress& address,
                                                size_t most_connections);
  ~Listener();

  uint16_t port() const { return port_; }

  void start(Receiver receiver);
  // Refuses further connections. The receiver is not called after this.
  void stop();

 private:
  using Clock = std::chrono::steady_clock;

  struct Connection {
    uint64_t cookie;  // tells the socket from a later one with the same descriptor
    uint16_t peer_port;
    Clock::time_point accepted;
  };

  Listener() = default;

  void run(const std::stop_token& stop, const Receiver& receiver);
  bool accept_from(int socket, const Receiver& receiver);
  void make_room(size_t limit);
  void warn(std::string_view trouble);

  std::vector<UniqueFd> sockets_;
  uint16_t port_ = 0;
  size_t most_connections_ = 0;

  // Of the listener's thread. By descriptor, and their owners may have closed some.
  std::map<int, Connection> connections_;
  Clock::time_point next_warning_;

  std::mutex mutex_;
  std::multiset<uint16_t> answering_;
  std::map<uint16_t, Clock::time_point> last_answered_;

  std::jthread thread_;
};

}  // namespace epitaph
