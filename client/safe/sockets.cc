#include "client/safe/sockets.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "client/safe/descriptors.h"
#include "client/safe/settings.h"
#include "client/safe/spawn.h"
#include "client/safe/system.h"
#include "client/safe/text.h"
#include "client/safe/trust.h"
#include "schema/handoff/messages.h"

namespace epitaph::client {
namespace {

constexpr int kSocketType = SOCK_SEQPACKET | SOCK_CLOEXEC;

using Name = char[sizeof sockaddr_un::sun_path];

HeldFd relay;
Peer relays_peer;

// A cmsghdr and its data.
struct Rights {
  size_t size;
  int level = SOL_SOCKET;
  int type = SCM_RIGHTS;
  int fds[handoff::kDescriptorCount];
};

// `call` is sendmsg or recvmsg.
long transfer(long call, int socket, iovec bytes, Rights& rights, size_t count, int flags) {
  rights.size = CMSG_LEN(sizeof(int) * count);
  msghdr header{};
  header.msg_iov = &bytes;
  header.msg_iovlen = 1;
  header.msg_control = &rights;
  header.msg_controllen = count > 0 ? rights.size : 0;
  return sys(call, socket, &header, flags | MSG_DONTWAIT);
}

// `call` is connect or bind.
long call_with_name(long call, int socket, const char* name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  Writer path(address.sun_path);
  if (path.add(name).whole() == nullptr) return -ENAMETOOLONG;
  if (*name == '@') address.sun_path[0] = '\0';
  return sys(call, socket, &address, offsetof(sockaddr_un, sun_path) + path.size());
}

int connect_by_name(const char* name, uint32_t wait_ms, Peer& peer) {
  ScopedFd fd(sys(SYS_socket, AF_UNIX, kSocketType | (wait_ms == 0 ? SOCK_NONBLOCK : 0), 0));
  if (fd.get() < 0) return fd.get();
  const timeval patience{wait_ms / 1000, wait_ms % 1000 * 1000L};
  sys(SYS_setsockopt, fd.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  if (const long error = call_with_name(SYS_connect, fd.get(), name))
    return static_cast<int>(error);
  ucred listener{};
  socklen_t size = sizeof listener;
  if (sys(SYS_getsockopt, fd.get(), SOL_SOCKET, SO_PEERCRED, &listener, &size) != 0 ||
      !is_trusted_listener(listener.uid, name)) {
    return -kUntrusted;
  }
  peer = {listener.pid, name == settings.run_socket};
  return fd.release();
}

// The program may have changed its directory since.
const char* sidecars_name(Name& name) {
  if (*settings.socket == '/' || *settings.socket == '@' || settings.working_directory == nullptr) {
    return settings.socket;
  }
  const char* whole =
      Writer(name).add(settings.working_directory).add("/").add(settings.socket).whole();
  return whole != nullptr ? whole : settings.socket;
}

// A descendant that is given another place for its reports gets another handler.
const char* own_handlers_name(Name& name) {
  Writer text(name);
  const char* unique = settings.origin;
  text.add("@epitaph-").add_number(take_number(unique, UINT32_MAX));
  const char* const places[] = {settings.directory, settings.server};
  for (const char* place : places) {
    text.add("-").add_number(place != nullptr ? hash_of(place, strlen(place)) : 0);
  }
  return name;
}

// `pass` takes the other end, and returns minus an errno value when it fails.
template <typename Pass>
int connect_by_pair(Pass pass) {
  int ends[2] = {};
  if (const long error = sys(SYS_socketpair, AF_UNIX, kSocketType, 0, ends)) {
    return static_cast<int>(error);
  }
  ScopedFd ours(ends[0]);
  const ScopedFd theirs(ends[1]);
  pass_credentials(theirs.get());
  const int result = pass(theirs.get());
  return result < 0 ? result : ours.release();
}

int connect_by_relay(Peer& peer) {
  peer = relays_peer;
  return connect_by_pair([](int theirs) {
    const handoff::Notice adopt{.type = handoff::Type::kAdopt};
    return send_packet(relay.get(), &adopt, sizeof adopt, &theirs, 1);
  });
}

int listen_for_own_handler() {
  ScopedFd fd(sys(SYS_socket, AF_UNIX, kSocketType | SOCK_NONBLOCK, 0));
  pass_credentials(fd.get());
  Name name;
  const bool listens = call_with_name(SYS_bind, fd.get(), own_handlers_name(name)) == 0 &&
                       sys(SYS_listen, fd.get(), handoff::kBacklog) == 0;
  return listens ? fd.release() : -1;
}

}  // namespace

int connect_to_handler(uint32_t wait_ms, Peer& peer) {
  if (settings.run_socket != nullptr) {
    const int fd = connect_by_name(settings.run_socket, wait_ms, peer);
    if (fd >= 0 || fd == -EAGAIN) return fd;
  }
  if (const int fd = relay.get() >= 0 ? connect_by_relay(peer) : -1; fd >= 0) return fd;
  Name name;
  return connect_by_name(settings.socket != nullptr ? sidecars_name(name) : own_handlers_name(name),
                         wait_ms, peer);
}

int connect_to_new_handler(bool listens, Peer& peer) {
  return connect_by_pair([&](int theirs) {
    const ScopedFd listener(listens ? listen_for_own_handler() : -1);
    peer = {spawn_handler(theirs, listener.get())};
    return peer.pid;
  });
}

void open_relay() {
  if (settings.socket == nullptr || *settings.socket == '@' || relay.get() >= 0) return;
  ScopedFd fd(connect_to_handler(0, relays_peer));
  const handoff::Notice notice{.type = handoff::Type::kRelay};
  if (fd.get() >= 0 && !relays_peer.is_run && send_packet(fd.get(), &notice, sizeof notice) >= 0) {
    relay.hold(fd.release());
  }
}

void pass_credentials(int socket, bool passes) {
  const int on = passes ? 1 : 0;
  sys(SYS_setsockopt, socket, SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
}

int send_packet(int socket, const void* bytes, size_t size, const int* fds, size_t count) {
  Rights rights{};
  for (size_t n = 0; n < count; ++n) rights.fds[n] = fds[n];
  return static_cast<int>(
      transfer(SYS_sendmsg, socket, {const_cast<void*>(bytes), size}, rights, count, MSG_NOSIGNAL));
}

int receive_descriptor(int socket) {
  char byte = 0;
  Rights rights{.fds = {-ENOMSG}};
  const long size = transfer(SYS_recvmsg, socket, {&byte, 1}, rights, 1, MSG_CMSG_CLOEXEC);
  return size < 0 ? static_cast<int>(size) : rights.fds[0];
}

}  // namespace epitaph::client
