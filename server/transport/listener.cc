#include "server/transport/listener.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <spdlog/spdlog.h>

#include <algorithm>

namespace epitaph {
namespace {

using namespace std::chrono_literals;

// The time that a peer has to send its request, however many others wait.
constexpr auto kGrace = 250ms;
constexpr auto kPause = 20ms;
// Finding out which connections are open takes a call for each, so room is made for many at once.
constexpr size_t kShareToFree = 16;

void enable(int socket, int level, int option) {
  const int on = 1;
  setsockopt(socket, level, option, &on, sizeof on);
}

// Zero if it is no socket.
uint64_t cookie_of(int socket) {
  uint64_t cookie = 0;
  socklen_t size = sizeof cookie;
  getsockopt(socket, SOL_SOCKET, SO_COOKIE, &cookie, &size);
  return cookie;
}

// An address of IPv4 has its port in the same place.
uint16_t port_of(int socket, int (*get_name)(int, sockaddr*, socklen_t*)) {
  sockaddr_in6 address{};
  socklen_t size = sizeof address;
  get_name(socket, reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

Result<UniqueFd> listen_on(const addrinfo& address, uint16_t port) {
  reinterpret_cast<sockaddr_in*>(address.ai_addr)->sin_port = htons(port);
  UniqueFd socket(::socket(address.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (socket) {
    enable(socket.get(), SOL_SOCKET, SO_REUSEADDR);
    enable(socket.get(), IPPROTO_TCP, TCP_NODELAY);
    if (address.ai_family == AF_INET6) enable(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY);
    if (bind(socket.get(), address.ai_addr, address.ai_addrlen) == 0 &&
        listen(socket.get(), SOMAXCONN) == 0) {
      return socket;
    }
  }
  const int code = errno;
  return Error{std::generic_category().message(code), code};
}

}  // namespace

Listener::Answering::Answering(Listener& listener, uint16_t peer_port)
    : listener_(listener), peer_port_(peer_port) {
  const std::lock_guard lock(listener_.mutex_);
  listener_.answering_.insert(peer_port_);
}

Listener::Answering::~Answering() {
  const std::lock_guard lock(listener_.mutex_);
  listener_.answering_.erase(listener_.answering_.find(peer_port_));
  listener_.last_answered_[peer_port_] = Clock::now();
}

Result<std::unique_ptr<Listener>> Listener::open(const NetworkAddress& address,
                                                 size_t most_connections) {
  const addrinfo hints{.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  const char* host = address.host == "::" ? nullptr : address.host.c_str();
  if (const int code = getaddrinfo(host, "0", &hints, &first)) return Error{gai_strerror(code)};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);

  std::unique_ptr<Listener> self(new Listener);
  self->most_connections_ = most_connections;
  self->port_ = address.port;
  Error error;
  std::set<std::string> seen;  // a hosts file can give an address twice
  for (const addrinfo* each = first; each; each = each->ai_next) {
    if (!seen.emplace(reinterpret_cast<const char*>(each->ai_addr), each->ai_addrlen).second)
      continue;
    auto socket = listen_on(*each, self->port_);
    if (socket) {
      self->port_ = port_of(socket->get(), getsockname);
      self->sockets_.push_back(std::move(*socket));
      continue;
    }
    // "localhost" has an address of IPv6 also on a host without it.
    error = socket.error();
    if (error.system_code == EADDRINUSE) return error;
  }
  if (self->sockets_.empty()) return error;
  return self;
}

Listener::~Listener() { stop(); }

void Listener::start(Receiver receiver) {
  thread_ = std::jthread(
      [this, receiver = std::move(receiver)](const std::stop_token& stop) { run(stop, receiver); });
}

void Listener::stop() {
  thread_.request_stop();
  for (const UniqueFd& socket : sockets_) shutdown(socket.get(), SHUT_RDWR);
  if (thread_.joinable()) thread_.join();
}

void Listener::run(const std::stop_token& stop, const Receiver& receiver) {
  std::vector<pollfd> polled;
  polled.reserve(sockets_.size());
  for (const UniqueFd& socket : sockets_) polled.push_back({socket.get(), POLLIN});
  while (!stop.stop_requested()) {
    bool accepted = false;
    if (poll(polled.data(), polled.size(), -1) > 0) {
      for (const pollfd& each : polled) accepted |= each.revents && accept_from(each.fd, receiver);
    }
    // The kernel's queue holds newcomers meanwhile.
    if (!accepted && !stop.stop_requested()) std::this_thread::sleep_for(kPause);
  }
}

bool Listener::accept_from(int socket, const Receiver& receiver) {
  if (connections_.size() >= most_connections_) make_room(most_connections_);
  if (connections_.size() >= most_connections_) return false;
  UniqueFd peer(accept4(socket, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!peer) {
    if (errno == EMFILE || errno == ENFILE) {
      warn(system_failure("cannot accept a connection").message);
      make_room(connections_.size());
    }
    return false;
  }
  connections_[peer.get()] = {cookie_of(peer.get()), port_of(peer.get(), getpeername),
                              Clock::now()};
  receiver(std::move(peer));
  return true;
}

void Listener::make_room(size_t limit) {
  const auto is_open = [](const auto& each) { return cookie_of(each.first) == each.second.cookie; };
  std::erase_if(connections_, std::not_fn(is_open));

  std::vector<std::pair<Clock::time_point, int>> waiting;
  {
    const std::lock_guard lock(mutex_);
    const Clock::time_point long_ago = Clock::now() - kGrace;
    for (const auto& [socket, connection] : connections_) {
      const auto since = std::max(connection.accepted, last_answered_[connection.peer_port]);
      if (since < long_ago && !answering_.contains(connection.peer_port))
        waiting.emplace_back(since, socket);
    }
  }
  std::ranges::sort(waiting);
  for (const auto& [since, socket] : waiting) {
    if (connections_.size() < limit - limit / kShareToFree) break;
    // Its owner sees the end of the stream, and closes it.
    const auto connection = connections_.find(socket);
    if (is_open(*connection)) shutdown(socket, SHUT_RDWR);
    connections_.erase(connection);
    warn(fmt::format("closing idle and slow connections, as there is room for {}", limit));
  }
}

void Listener::warn(std::string_view trouble) {
  if (Clock::now() < next_warning_) return;
  next_warning_ = Clock::now() + 1min;
  spdlog::warn("port {}: {}", port_, trouble);
}

}  // namespace epitaph
