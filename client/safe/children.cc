#include "client/safe/children.h"

#include <signal.h>

#include "client/safe/libc.h"
#include "client/safe/service.h"
#include "client/safe/settings.h"
#include "client/safe/system.h"

namespace epitaph::client {
namespace {

// By then the handler has judged a child's end.
constexpr int64_t kJudgedWithinMs = 5000;

int childs_signal;
int64_t lost_child_at_ms;

// Null in a process that neither is a service nor was forked by one.
handoff::Children* children() {
  handoff::Region* region = service_link.region();
  return region != nullptr ? &region->children : nullptr;
}

uint32_t& add(handoff::Ring& ring, uint32_t entry) {
  uint32_t& slot = ring.slots[count_one(ring.count) % handoff::Ring::kSlots];
  store(slot, entry);
  return slot;
}

}  // namespace

void announce_children() {
  handoff::Children* known = children();
  // Against the handler, which clears the flag before it reads the rings.
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  if (known == nullptr || load(known->announced) != 0 || sandboxed || !is_service()) return;
  store(known->announced, 1U);
  service_link.notify(handoff::Type::kChildren);
}

void note_fork(pid_t child) {
  if (handoff::Children* known = children()) add(known->forked, child);
  announce_children();
}

void note_reaped(pid_t child, int signal) {
  if (signal != childs_signal) childs_signal = signal;
  if (signal == 0) return;
  if (signal != SIGPIPE && signal != SIGTERM) lost_child_at_ms = now_ms();
  if (handoff::Children* known = children()) {
    add(known->killed, static_cast<uint32_t>(child) << handoff::Children::kSignalBits | signal);
  }
  announce_children();
}

bool is_childs_signal(int signal) { return signal == childs_signal; }

bool has_just_lost_child() {
  return lost_child_at_ms != 0 && now_ms() < lost_child_at_ms + kJudgedWithinMs;
}

void announce_kill(pid_t target) {
  if (sandboxed || has_inherited_filter()) return;
  Peer peer;
  const ScopedFd socket(connect_to_handler(0, peer));
  const handoff::Kill kill{.target = target != 0 ? target : -static_cast<pid_t>(sys(SYS_getpgid))};
  if (socket.get() >= 0) send_packet(socket.get(), &kill, sizeof kill);
}

int daemonize(int keep_directory, int keep_streams) {
  uint32_t* slot =
      children() != nullptr ? &add(children()->forked, handoff::Ring::kComing) : nullptr;
  mark_end(handoff::Ending::kOrdinary);
  const int result = next<int(int, int)>(Hook::daemon)(keep_directory, keep_streams);
  if (slot != nullptr) store(*slot, current_pid());
  run_on();
  return result;
}

}  // namespace epitaph::client
