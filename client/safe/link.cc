#include "client/safe/link.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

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
bool signed_off;  // for good
pid_t peer;

// Returns the events that came within `wait_ms`. An end of the connection always counts.
int await(int fd, short events, int wait_ms) {
  pollfd one{fd, events, 0};
  timespec limit = timespec_of(wait_ms);
  sys(SYS_ppoll, &one, 1, &limit, nullptr);
  return one.revents;
}

// A cmsghdr and its data.
struct Rights {
  size_t size;
  int level;
  int type;
  int fds[handoff::kLifeline];
};

// These return minus an errno value when they fail.

// `call` is sendmsg or recvmsg.
[[gnu::noinline]] int transfer(long call, int socket, void* message, size_t size, Rights& rights,
                               size_t count) {
  iovec bytes{message, size};
  rights.size = CMSG_LEN(sizeof(int) * count);
  rights.level = SOL_SOCKET;
  rights.type = SCM_RIGHTS;
  msghdr header{};
  header.msg_iov = &bytes;
  header.msg_iovlen = 1;
  header.msg_control = &rights;
  header.msg_controllen = rights.size;
  return sys(call, socket, &header, MSG_NOSIGNAL | MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
}

int send_message(int socket, void* message, size_t size, Rights& rights, size_t count) {
  for (bool waited = false;; waited = true) {
    const int sent = transfer(SYS_sendmsg, socket, message, size, rights, count);
    if (sent != -EAGAIN || waited) return sent;
    await(socket, POLLOUT, kSendWaitMs);
  }
}

[[gnu::noinline]] int open_at(int directory, const char* path, int flags) {
  return sys(SYS_openat, directory, path, flags | O_CLOEXEC);
}

void copy_label(char (&to)[128], const char* label) {
  for (size_t n = 0; label != nullptr && label[n] != '\0' && n < sizeof to - 1; ++n)
    to[n] = label[n];
}

int say_hello(int socket) {
  const int shared = share_region();
  if (shared < 0) return shared;
  handoff::Hello hello{.pid = current_pid()};
  copy_label(hello.service, settings.service);
  copy_label(hello.release, settings.release);
  const int proc = open_at(AT_FDCWD, "/proc/self", O_RDONLY);
  Rights rights;
  rights.fds[handoff::kRegion] = shared;
  rights.fds[handoff::kMemory] = open_at(proc, "mem", O_RDONLY);
  rights.fds[handoff::kMaps] = open_at(proc, "maps", O_RDONLY);
  rights.fds[handoff::kProc] = proc;
  rights.fds[handoff::kRoot] = open_at(AT_FDCWD, "/", O_PATH);
  rights.fds[handoff::kPidfd] = sys(kPidfdOpen, hello.pid, 0);
  size_t count = 0;
  for (uint32_t n = 0; n < handoff::kLifeline; ++n) {
    if (rights.fds[n] < 0) continue;
    hello.descriptors |= 1U << n;
    rights.fds[count++] = rights.fds[n];
  }
  const int sent = send_message(socket, &hello, sizeof hello, rights, count);
  while (count > 1) sys(SYS_close, rights.fds[--count]);
  return sent;
}

// Returns `fd`, or closes it and returns `result` if that is an error.
[[gnu::noinline]] int unless_failed(int fd, int result) {
  if (result >= 0) return fd;
  sys(SYS_close, fd);
  return result;
}

// The other end goes to the handler that is there, or to a new one.
int connect_by_pair(bool to_new_handler) {
  int ends[2] = {};
  int result = sys(SYS_socketpair, AF_UNIX, kSocketType, 0, ends);
  if (result < 0) return result;
  const int on = 1;
  sys(SYS_setsockopt, ends[1], SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
  result = to_new_handler ? peer = spawn_handler(ends[1]) : notify(handoff::Type::kAdopt, ends[1]);
  sys(SYS_close, ends[1]);
  return unless_failed(ends[0], result);
}

int connect_by_name(const char* name, ucred& listener) {
  sockaddr_un address;
  address.sun_family = AF_UNIX;
  const size_t length = strlen(name);
  if (length >= sizeof address.sun_path) return -ENAMETOOLONG;
  memcpy(address.sun_path, name, length);
  if (name[0] == '@') address.sun_path[0] = '\0';
  const int fd = sys(SYS_socket, AF_UNIX, kSocketType, 0);
  if (fd < 0) return fd;
  const int result = sys(SYS_connect, fd, &address, offsetof(sockaddr_un, sun_path) + length);
  socklen_t size = sizeof listener;
  sys(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &listener, &size);
  if (result == 0) peer = listener.pid;
  return unless_failed(fd, result);
}

int find_handler(Spawn spawn) {
  const LinkState state = link_state();
  if (const int fd = state == LinkState::kUp ? connect_by_pair(false) : -1; fd >= 0) return fd;
  ucred listener{};
  if (settings.run_socket != nullptr) {
    // Once `epitaph run` has ended, anyone can take its name, and a hello gives away our memory.
    const int fd = connect_by_name(settings.run_socket, listener);
    to_run = fd >= 0 && (listener.uid == 0 || listener.uid == sys(SYS_geteuid));
    if (to_run) return fd;
    sys(SYS_close, fd);
  }
  if (settings.socket != nullptr) return connect_by_name(settings.socket, listener);
  return spawn == Spawn::kIfNeeded && state == LinkState::kDown ? connect_by_pair(true) : -ENOTCONN;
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
  return await(fd, 0, 0) != 0 ? LinkState::kDown : LinkState::kUp;
}

int attach(Spawn spawn) {
  int fd = find_handler(spawn);
  if (fd < 0) return -fd;
  sign_off();
  fd = unless_failed(fd, say_hello(fd));
  if (fd < 0) return -fd;
  connection.hold(fd);
  has_connected = true;
  return 0;
}

void detach() {
  connection.close();
  has_connected = false;
}

int notify(handoff::Type type, int fd) {
  handoff::Notice notice{.type = type};
  Rights rights;
  rights.fds[0] = fd;
  return send_message(connection.get(), &notice, sizeof notice, rights, fd >= 0 ? 1 : 0);
}

bool sign_off() {
  // Against the handler's store, which comes before it reads the ending.
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  if (signed_off || mapped_region == nullptr || load(mapped_region->has_lifeline) == 0) {
    return false;
  }
  for (;;) {
    char byte = 0;
    Rights rights;
    rights.fds[0] = -1;
    // A handler that died with messages unread has left an error, which comes once, and first.
    const int size = transfer(SYS_recvmsg, connection.get(), &byte, 1, rights, 1);
    if (size <= 0 && size != -ECONNRESET) return true;
    sys(SYS_write, rights.fds[0], &byte, 1);
    sys(SYS_close, rights.fds[0]);
  }
}

void sign_off_for_good() {
  if (mapped_region != nullptr) store(mapped_region->refuses_lifelines, 1U);
  sign_off();
  signed_off = true;
}

void watch_link(int ms) {
  if (const int fd = connection.get(); fd >= 0) await(fd, 0, ms);
}

void say_crash_is_lost() {
  static constexpr char kLine[] = "epitaph: no handler answered for this crash\n";
  if (await(2, POLLOUT, 0) == POLLOUT) sys(SYS_write, 2, kLine, sizeof kLine - 1);
}

pid_t handler_pid() { return peer; }
bool under_run() { return to_run; }

}  // namespace epitaph::client
