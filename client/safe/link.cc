#include "client/safe/link.h"

#include <fcntl.h>

#include "client/safe/interrupt.h"
#include "client/safe/settings.h"
#include "client/safe/state_memory.h"
#include "client/safe/system.h"
#include "client/safe/text.h"

namespace epitaph::client {
namespace {

uint32_t lock_holder;

int send_hello(int socket, handoff::Role role, int region) {
  handoff::Hello hello{.pid = current_pid(), .role = role};
  Writer(hello.service).add(settings.service);
  Writer(hello.release).add(settings.release);
  Writer(hello.program).add(settings.program);
  const ScopedFd proc(open_at(AT_FDCWD, "/proc/self", O_RDONLY));
  // The main thread may have ended, and a service's other threads may yet.
  const ScopedFd thread(open_at(AT_FDCWD, "/proc/thread-self", O_PATH));
  const bool lacks_memory = status_of("/proc/self/exe").st_mode == 0 && thread.get() >= 0;
  const int live = lacks_memory ? thread.get() : proc.get();
  const ScopedFd memory(open_at(live, "mem", O_RDONLY));
  const ScopedFd maps(open_at(live, "maps", O_RDONLY));
  const ScopedFd page_map(role == handoff::Role::kHelper ? -1 : open_at(live, "pagemap", O_RDONLY));
  const ScopedFd root(open_at(AT_FDCWD, "/", O_PATH));
  const ScopedFd pidfd(sys(kPidfdOpen, hello.pid, 0));
  const ScopedFd procfs(open_at(AT_FDCWD, "/proc", O_PATH));

  int pipe[] = {-1, -1};
  if (role != handoff::Role::kHelper) make_doorbell(pipe);
  const ScopedFd doorbell(pipe[0]);
  const ScopedFd push(pipe[1]);

  int fds[] = {region,     share_state(), memory.get(), maps.get(),     page_map.get(), proc.get(),
               root.get(), pidfd.get(),   procfs.get(), doorbell.get(), push.get()};
  static_assert(sizeof fds / sizeof *fds == handoff::kLifeline);
  size_t count = 0;
  for (uint32_t n = 0; n < handoff::kLifeline; ++n) {
    if (fds[n] < 0) continue;
    hello.descriptors |= 1U << n;
    fds[count++] = fds[n];
  }
  // Without it, gVisor names no sender for a packet that is sent before the accept.
  pass_credentials(socket, true);
  const int sent = send_packet(socket, &hello, sizeof hello, fds, count);
  pass_credentials(socket, false);
  return sent;
}

}  // namespace

LinkLock::LinkLock(uint32_t wait_ms) {
  const auto self = static_cast<uint32_t>(current_tid());
  const int64_t deadline = now_ms() + wait_ms;
  while (!(held_ = compare_and_swap(lock_holder, 0, self))) {
    if (load(lock_holder) == self || now_ms() >= deadline) return;
    sleep_ms(1);
  }
}

LinkLock::~LinkLock() {
  if (held_) reset();
}

void LinkLock::reset() {
  if (load(lock_holder) != 0) store(lock_holder, 0);
}

int Link::open(const Options& options) {
  const bool sidecar = settings.socket != nullptr;
  Peer peer;
  int fd = sidecar || !options.needs_new_handler ? connect_to_handler(options.wait_ms, peer) : -1;
  if (fd < 0 && fd != -EAGAIN && !sidecar) {
    fd = connect_to_new_handler(options.role != handoff::Role::kHelper, peer);
  }
  if (fd < 0) return -fd;
  ScopedFd socket(fd);
  if (const int error = say_hello(socket.get(), options)) return error;
  connection_.hold(socket.release());
  peer_ = peer;
  has_connected_ = true;
  return 0;
}

int Link::say_hello(int socket, const Options& options) {
  const ScopedFd file(create_memfd(sizeof(handoff::Region)));
  if (file.get() < 0) return -file.get();
  if (has_connected_) {
    store(region_->ending, handoff::Ending::kReplaced);
    sign_off();
    disconnect(true);
  }
  has_state_ = load(mapped_state) != nullptr;
  const bool is_sized = has_size(file.get(), sizeof(handoff::Region));
  if (is_sized && !map_region(file.get(), options.place)) return ENOMEM;
  if (const int sent = send_hello(socket, options.role, file.get()); sent < 0) return -sent;
  if (is_sized) return 0;

  const int64_t deadline = now_ms() + options.wait_ms;
  while (!has_size(file.get(), sizeof(handoff::Region))) {
    if (await(socket, 0, 1) != 0 || now_ms() > deadline) return EFBIG;
  }
  return map_region(file.get(), options.place) ? 0 : ENOMEM;
}

bool Link::map_region(int file, void* place) {
  char* mapped = map_memory_at(place, sizeof(handoff::Region), file);
  if (mapped == nullptr) return false;
  sys(SYS_munlock, mapped, sizeof(handoff::Region));
  store(region_, reinterpret_cast<handoff::Region*>(mapped));
  region_->origin = handoff::hash_of_origin(settings.origin);
  return true;
}

void Link::disconnect(bool may_close) {
  if (may_close) connection_.close();
  connection_ = {};
  has_connected_ = false;
}

LinkState Link::state() const {
  const int fd = connection_.get();
  if (fd < 0) return has_connected_ ? LinkState::kLost : LinkState::kDown;
  return await(fd, 0, 0) != 0 ? LinkState::kDown : LinkState::kUp;
}

bool Link::notify(handoff::Type type, int fd) const {
  const handoff::Notice notice{.type = type};
  const int socket = connection_.get();
  return socket >= 0 && send_packet(socket, &notice, sizeof notice, &fd, fd >= 0 ? 1 : 0) >= 0;
}

bool Link::sign_off() const {
  // Against the handler's store, which comes before it reads the ending.
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  if (!has_connected_ || load(region_->has_lifeline) == 0) return false;
  for (const int socket = connection_.get(); socket >= 0;) {
    const ScopedFd lifeline(receive_descriptor(socket));
    // A handler that died with messages unread has left an error, which comes once, and first.
    if (lifeline.get() == -ECONNRESET) continue;
    if (lifeline.get() < 0) break;
    sys(SYS_write, lifeline.get(), "", 1);
  }
  return true;
}

void Link::watch(int ms) const {
  if (const int fd = connection_.get(); fd >= 0) await(fd, 0, ms);
}

}  // namespace epitaph::client
