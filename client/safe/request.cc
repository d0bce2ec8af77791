#include "client/safe/request.h"

#include <errno.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "client/safe/callbacks.h"
#include "client/safe/interrupt.h"
#include "client/safe/oom_errors.h"
#include "client/safe/reserved.h"
#include "client/safe/service.h"
#include "client/safe/settings.h"
#include "client/safe/state_memory.h"
#include "client/safe/text.h"

namespace epitaph::client {
namespace {

using handoff::Turn;

constexpr int kLookAtLinkMs = 20;
// Without a connection, silence is the only sign that the handler has gone.
constexpr int kWakeWordMs = 30 * handoff::kWakePollMs;

// An exit is filed even without its request, so it waits no longer for that to be accepted.
constexpr int kUnhurriedMs = 1000;

// Lets the process open its own memory, and a handler trace it, while it is in scope.
class Traceable {
 public:
  Traceable() : was_dumpable_(sys(SYS_prctl, PR_GET_DUMPABLE) == 1) {
    if (!was_dumpable_) sys(SYS_prctl, PR_SET_DUMPABLE, 1);
  }
  ~Traceable() {
    if (!was_dumpable_) sys(SYS_prctl, PR_SET_DUMPABLE, 0);
    if (has_ptracer_) sys(SYS_prctl, PR_SET_PTRACER, own_ptracer);
  }

  void allow(pid_t handler) {
    if (handler > 0) has_ptracer_ |= sys(SYS_prctl, PR_SET_PTRACER, handler) == 0;
  }

 private:
  bool was_dumpable_;
  bool has_ptracer_ = false;
};

// ECONNRESET means that the handler went away without having taken the request.
int exchange(const Link& link, Turn opening, handoff::Type notice, bool is_urgent = true) {
  handoff::Region& shared = *link.region();
  store(shared.turn, opening);
  const bool notified = link.notify(notice);
  const int64_t start = now_ms();
  int result = 0;
  for (Turn turn; result == 0 && (turn = load(shared.turn)) != Turn::kReleased;) {
    if (turn == Turn::kParkThreads || turn == Turn::kRunCallbacks) {
      if (turn == Turn::kParkThreads) {
        park_threads(shared);
      } else if (link.has_state()) {
        unpark_threads();
        run_callbacks();
      }
      compare_and_swap(shared.turn, turn, Turn::kAccepted);
      wake_all(&shared.turn);
      continue;
    }
    sleep_while(&shared.turn, static_cast<uint32_t>(turn), kLookAtLinkMs);
    if (load(shared.turn) != turn) continue;
    const int64_t waited = now_ms() - start;
    if (link.state() == LinkState::kDown) {
      result = ECONNRESET;
    } else if (!notified && turn == opening && waited > kWakeWordMs) {
      result = ENOTCONN;
    } else if (waited >= settings.timeout_ms ||
               (!is_urgent && turn == opening && waited > kUnhurriedMs)) {
      result = ETIMEDOUT;
    }
  }
  unpark_threads();
  // A handler that wakes up late must not find the request.
  const bool withdrawn = compare_and_swap(shared.turn, opening, Turn::kIdle);
  return result == ECONNRESET && !withdrawn ? ENOTCONN : result;
}

void fill_request(const Incident& incident, const Link& link) {
  handoff::Request& request = link.region()->request;
  request.cause = incident.cause;
  request.timeout_ms = settings.timeout_ms;
  // After the others, what a callback uses may be gone, or in the hands of the interrupted code.
  request.has_callbacks =
      incident.cause <= handoff::Cause::kOomError && link.has_state() && has_callbacks();
  request.exit_status = incident.exit_status;
  request.vm_continues = incident.vm_continues;
  request.fault = incident.fault;
  request.fault.tid = current_tid();
  request.context = *incident.context;
  request.signal_context = address_of(incident.signal_context);
  request.environment = address_of(environ);
  set_text(request.exception_type, incident.exception_type);
  set_text(request.message, incident.message);
  set_text(request.heap_dump, heap_dump_path());
  if (request.has_callbacks != 0) mapped_state->blob_count = 0;
}

// A helper's link is its own, since its memory may be its parent's.
void open_link(Link& link, bool again) {
  if (&link == &service_link) {
    open_service_link(settings.timeout_ms, again);
    return;
  }
  make_room_for_descriptors();
  const bool is_parents = service_link.region() != nullptr && is_bare_child();
  void* place = is_parents ? nullptr : reserved.place_for_region();
  link.open({handoff::Role::kHelper, settings.timeout_ms, again, place});
}

}  // namespace

handoff::Region* active_region;
long own_ptracer;

int hand_off(const Incident& incident) {
  Traceable traceable;
  Link helpers{};
  Link& link = is_service() ? service_link : helpers;
  // A thread may have a mark in a process that has made no other call.
  if (has_callbacks() && mapped_state == nullptr) state();

  // A handler may be leaving just as it is asked.
  for (int attempt = 0; attempt < 2; ++attempt) {
    if (link.state() != LinkState::kUp || (mapped_state != nullptr && !link.has_state())) {
      open_link(link, attempt > 0);
    }
    if (link.state() == LinkState::kDown) continue;
    fill_request(incident, link);
    traceable.allow(link.peer().pid);
    store(active_region, link.region());
    const int result = exchange(link, Turn::kRequested, handoff::Type::kRequest,
                                incident.cause <= handoff::Cause::kOomError);
    if (result != ECONNRESET) return result;
  }
  return ENOTCONN;
}

void say_farewell() {
  if (!is_service() || service_link.state() == LinkState::kDown) return;
  exchange(service_link, Turn::kFarewell, handoff::Type::kFarewell);
}

}  // namespace epitaph::client
