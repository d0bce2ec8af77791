#include "client/safe/stops.h"

#include "client/safe/exits.h"
#include "client/safe/service.h"
#include "client/safe/system.h"

namespace epitaph::client {
namespace {

using handoff::Stopping;

int64_t asked_at_ms;

// From the signal on. A handler that has not even begun is not waited for.
int patience_ms(Stopping stage) {
  switch (stage) {
    case Stopping::kAsked:
      return 20;
    case Stopping::kChecking:
      return 500;
    case Stopping::kStuck:
      return 5000;
    default:
      return 0;
  }
}

}  // namespace

void hear_signal(int signal) {
  if ((signal != SIGTERM && signal != SIGINT) || !is_service()) return;
  decline_exit_record();
  handoff::Region* region = service_link.region();
  if (signal != SIGTERM || region == nullptr || sandboxed) return;
  const int64_t now = now_ms();
  // `epitaph run` knows already, if the signal has come through it.
  if (!compare_and_swap(region->stopping, Stopping::kNotAsked, Stopping::kAsked) ||
      service_link.notify(handoff::Type::kStopping)) {
    compare_and_swap(asked_at_ms, 0, now);
  }
}

void await_hang_check() {
  const int64_t asked = load(asked_at_ms);
  if (asked == 0 || sandboxed || !is_service()) return;
  const Stopping& stopping = service_link.region()->stopping;
  for (;;) {
    const Stopping stage = load(stopping);
    const int64_t left = asked + patience_ms(stage) - now_ms();
    if (left <= 0) return;
    sleep_while(&stopping, static_cast<uint32_t>(stage), static_cast<int>(left));
  }
}

}  // namespace epitaph::client
