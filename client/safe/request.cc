#include "client/safe/request.h"

#include <errno.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "client/safe/callbacks.h"
#include "client/safe/interrupt.h"
#include "client/safe/link.h"
#include "client/safe/region.h"

namespace epitaph::client {
namespace {

using handoff::Turn;

constexpr int kLookAtLinkMs = 20;
// Without a connection, silence is the only sign that the handler has gone.
constexpr int kWakeWordMs = 30 * handoff::kWakePollMs;

[[gnu::noinline]] long control(int option, long value) {
  return sys(SYS_prctl, option, value, 0, 0, 0);
}

// Lets the handler trace this process while it is in scope.
class Traceable {
 public:
  Traceable() : was_dumpable_(control(PR_GET_DUMPABLE, 0) == 1) { allow(true); }
  ~Traceable() { allow(false); }

 private:
  void allow(bool on) const {
    if (!was_dumpable_) control(PR_SET_DUMPABLE, on ? 1 : 0);
    if (handler_pid() > 0) control(PR_SET_PTRACER, on ? handler_pid() : 0);
  }

  bool was_dumpable_;
};

int exchange(handoff::Region& shared, Turn opening, handoff::Type notice) {
  store(shared.turn, opening);
  const bool notified = notify(notice) >= 0;
  const int64_t start = now_ms();
  int result = 0;
  for (Turn turn; result == 0 && (turn = load(shared.turn)) != Turn::kReleased;) {
    if (turn == Turn::kParkThreads || turn == Turn::kRunCallbacks) {
      if (turn == Turn::kParkThreads) {
        park_threads(shared);
      } else {
        unpark_threads();
        run_callbacks();
      }
      replace(shared.turn, turn, Turn::kAccepted);
      wake_all(&shared.turn);
      continue;
    }
    sleep_while(&shared.turn, static_cast<uint32_t>(turn), kLookAtLinkMs);
    if (load(shared.turn) != turn) continue;
    const int64_t waited = now_ms() - start;
    if (link_state() == LinkState::kDown ||
        (!notified && turn == opening && waited > kWakeWordMs)) {
      result = ENOTCONN;
    } else if (waited >= settings.timeout_ms) {
      result = ETIMEDOUT;
    }
  }
  unpark_threads();
  // A handler that wakes up late must not find the request.
  replace(shared.turn, opening, Turn::kIdle);
  return result;
}

}  // namespace

int hand_off(const Incident& incident) {
  const bool snapshot = incident.cause == handoff::Cause::kSnapshot;
  const LinkState state = link_state();
  const Spawn spawn = snapshot ? Spawn::kIfNeeded : Spawn::kNever;
  if (state != LinkState::kUp && attach(spawn) != 0 && state == LinkState::kDown) return ENOTCONN;

  handoff::Region& shared = *mapped_region;
  handoff::Request& request = shared.request;
  request.cause = incident.cause;
  request.timeout_ms = settings.timeout_ms;
  request.has_callbacks = has_callbacks();
  request.vm_continues = incident.vm_continues;
  request.fault = incident.fault;
  request.fault.tid = current_tid();
  request.context = *incident.context;
  request.signal_context = reinterpret_cast<uintptr_t>(incident.signal_context);
  request.environment = reinterpret_cast<uintptr_t>(environ);
  set_text(request.exception_type, incident.exception_type);
  set_text(request.message, incident.message);
  shared.blob_count = 0;

  const Traceable traceable;
  return exchange(shared, Turn::kRequested, handoff::Type::kRequest);
}

void say_farewell() {
  if (link_state() == LinkState::kDown) return;
  exchange(*mapped_region, Turn::kFarewell, handoff::Type::kFarewell);
}

}  // namespace epitaph::client
