#include "client/safe/link.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "client/safe/region.h"
#include "client/safe/spawn.h"
#include "client/safe/system.h"

namespace epitaph::client {
namespace {

constexpr int kSocketType = SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK;
constexpr long kPidfdOpen = 434;
// A handler that has stopped reading must not hold up the application.
constexpr int kSendWaitMs = 200;

uint32_t lock_holder;
HeldFd connection;
bool has_connected;
bool to_run;
pid_t peer;

void close_quietly(int fd) {
  const KeepErrno keep_errno;
  if (fd >= 0) close(fd);
}

bool send_message(int socket, const void* message, size_t size, const int* fds, size_t count) {
  iovec bytes{const_cast<void*>(message), size};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int) * handoff::kDescriptorCount)] = {};
  msghdr header{};
  header.msg_iov = &bytes;
  header.msg_iovlen = 1;
  if (count > 0) {
    header.msg_control = control;
    header.msg_controllen = CMSG_SPACE(sizeof(int) * count);
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_len = CMSG_LEN(sizeof(int) * count);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(rights), fds, sizeof(int) * count);
  }
  if (sendmsg(socket, &header, MSG_NOSIGNAL) >= 0) return true;
  pollfd room{socket, POLLOUT, 0};
  return errno == EAGAIN && poll(&room, 1, kSendWaitMs) > 0 &&
         sendmsg(socket, &header, MSG_NOSIGNAL) >= 0;
}

bool say_hello(int socket) {
  const int shared = share_region();
  if (shared < 0) return false;
  const int proc = open("/proc/self", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const int opened[handoff::kDescriptorCount] = {
      shared,
      openat(proc, "mem", O_RDONLY | O_CLOEXEC),
      openat(proc, "maps", O_RDONLY | O_CLOEXEC),
      proc,
      open("/", O_PATH | O_DIRECTORY | O_CLOEXEC),
      static_cast<int>(syscall(kPidfdOpen, getpid(), 0))};
  handoff::Hello hello{.pid = getpid()};
  if (settings.service != nullptr)
    strncpy(hello.service, settings.service, sizeof hello.service - 1);
  if (settings.release != nullptr)
    strncpy(hello.release, settings.release, sizeof hello.release - 1);
  int fds[handoff::kDescriptorCount];
  size_t count = 0;
  for (uint32_t n = 0; n < handoff::kDescriptorCount; ++n) {
    if (opened[n] < 0) continue;
    hello.descriptors |= 1U << n;
    fds[count++] = opened[n];
  }
  const bool sent = send_message(socket, &hello, sizeof hello, fds, count);
  while (count > 1) close_quietly(fds[--count]);
  return sent;
}

// Each of the next three returns a new connection, or -1.

// The handler's end goes to the handler that is there, or to a new one.
int connect_by_pair(bool to_new_handler) {
  int ends[2];
  if (socketpair(AF_UNIX, kSocketType, 0, ends) != 0) return -1;
  const int on = 1;
  setsockopt(ends[1], SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
  const pid_t started = to_new_handler ? spawn_handler(ends[1]) : -1;
  const bool given = to_new_handler ? started > 0 : notify(handoff::Type::kAdopt, ends[1]);
  close_quietly(ends[1]);
  if (started > 0) peer = started;
  if (given) return ends[0];
  close_quietly(ends[0]);
  return -1;
}

int connect_by_name(const char* name, ucred& listener) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t length = strlen(name);
  if (length >= sizeof address.sun_path) {
    errno = ENAMETOOLONG;
    return -1;
  }
  memcpy(address.sun_path, name, length);
  if (name[0] == '@') address.sun_path[0] = '\0';
  const int fd = socket(AF_UNIX, kSocketType, 0);
  socklen_t size = sizeof listener;
  if (fd >= 0 &&
      connect(fd, reinterpret_cast<sockaddr*>(&address),
              offsetof(sockaddr_un, sun_path) + length) == 0 &&
      getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &listener, &size) == 0) {
    peer = listener.pid;
    return fd;
  }
  close_quietly(fd);
  return -1;
}

int find_handler(Spawn spawn) {
  const LinkState state = link_state();
  if (const int fd = state == LinkState::kUp ? connect_by_pair(false) : -1; fd >= 0) return fd;
  ucred listener{};
  if (settings.run_socket != nullptr) {
    // Once `epitaph run` has ended, anyone can take its name, and a hello gives away our memory.
    const int fd = connect_by_name(settings.run_socket, listener);
    to_run = fd >= 0 && (listener.uid == 0 || listener.uid == geteuid());
    if (to_run) return fd;
    close_quietly(fd);
  }
  if (settings.socket != nullptr) return connect_by_name(settings.socket, listener);
  if (spawn == Spawn::kIfNeeded && state == LinkState::kDown) return connect_by_pair(true);
  errno = ENOTCONN;
  return -1;
}

bool hung_up(int fd, int wait_ms) {
  pollfd end{fd, 0, 0};
  return poll(&end, 1, wait_ms) > 0;
}

}  // namespace

Settings settings;

LinkLock::LinkLock(uint32_t wait_ms) {
  const auto self = static_cast<uint32_t>(current_tid());
  const int64_t deadline = now_ms() + wait_ms;
  while (!(held_ = replace(lock_holder, 0, self))) {
    if (load(lock_holder) == self || now_ms() >= deadline) return;
    sleep_ms(1);
  }
}

LinkLock::~LinkLock() {
  if (held_) reset();
}

void LinkLock::reset() { store(lock_holder, 0); }

LinkState link_state() {
  const int fd = connection.get();
  if (fd < 0) return has_connected ? LinkState::kLost : LinkState::kDown;
  return hung_up(fd, 0) ? LinkState::kDown : LinkState::kUp;
}

int attach(Spawn spawn) {
  const int fd = find_handler(spawn);
  if (fd < 0 || !say_hello(fd)) {
    close_quietly(fd);
    return errno;
  }
  connection.hold(fd);
  has_connected = true;
  return 0;
}

void detach() {
  connection.close();
  has_connected = false;
}

bool notify(handoff::Type type, int fd) {
  const handoff::Notice notice{.type = type};
  const int socket = connection.get();
  return socket >= 0 && send_message(socket, &notice, sizeof notice, &fd, fd >= 0 ? 1 : 0);
}

void watch_link(int ms) {
  if (const int fd = connection.get(); fd >= 0) hung_up(fd, ms);
}

pid_t handler_pid() { return peer; }
bool under_run() { return to_run; }

}  // namespace epitaph::client
