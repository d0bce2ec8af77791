#include "client/safe/actions.h"

#include "client/safe/crash.h"
#include "client/safe/fault.h"
#include "client/safe/process.h"
#include "client/safe/system.h"

namespace epitaph::client {
namespace {

constexpr int kSlots = sizeof kFatalSignals / sizeof *kFatalSignals;

Layers layers[kSlots];

int layer_of(const struct sigaction& action) {
  int layer = kLayers - 1;
  while (layer >= 0 && action.sa_sigaction != handler_of_layer(layer)) --layer;
  return layer;
}

// The earlier handler is called with the mask that it asked for.
void put_on_top(int signal, struct sigaction action, Handler* handler) {
  action.sa_flags =
      SA_SIGINFO | SA_ONSTACK |
      (is_function(action) ? action.sa_flags & (SA_NODEFER | SA_RESTART) : SA_RESTART);
  action.sa_sigaction = handler;
  libc_sigaction(signal, &action, nullptr);
}

}  // namespace

Layers* layers_of(int signal) {
  for (int slot = 0; slot < kSlots; ++slot) {
    if (kFatalSignals[slot] == signal) return &layers[slot];
  }
  return nullptr;
}

bool stands_for_default(const Layers& ours, sighandler_t handler) {
  return reinterpret_cast<void*>(handler) == reinterpret_cast<void*>(handler_of_layer(0)) &&
         ours.earlier[0].sa_handler == SIG_DFL;
}

void catch_fatal(int signal) {
  Layers& ours = *layers_of(signal);
  const struct sigaction earlier = action_of(signal);
  // An ignored signal stays so across exec. Nobody can ignore a segmentation fault.
  if (layer_of(earlier) >= 0 || (earlier.sa_handler == SIG_IGN && signal != SIGSEGV)) return;
  if (!is_function(earlier)) ours.count = 0;
  if (ours.count == kLayers) return;
  ours.earlier[ours.count] = earlier;
  put_on_top(signal, earlier, handler_of_layer(ours.count++));
}

void uncatch_fatal(int signal) {
  const int layer = layer_of(action_of(signal));
  if (layer < 0) return;
  Layers& ours = *layers_of(signal);
  libc_sigaction(signal, &ours.earlier[layer], nullptr);
  ours.count = layer;
}

bool displaced(int signal) {
  const struct sigaction action = action_of(signal);
  return layer_of(action) < 0 && action.sa_handler != SIG_IGN;
}

void hide_fatal(int signal, struct sigaction& action) {
  if (action.sa_sigaction == on_fatal_during_callbacks)
    action = layers_of(signal)->during_callbacks;
  if (const int layer = layer_of(action); layer >= 0) action = layers_of(signal)->earlier[layer];
}

sighandler_t follow_fatal(int signal, sighandler_t before, sighandler_t now) {
  Layers* ours = layers_of(signal);
  if (ours == nullptr) return before;
  const bool was_default = stands_for_default(*ours, before);
  if (reinterpret_cast<void*>(before) == reinterpret_cast<void*>(watch_later)) {
    before = ours->later.sa_handler;
  }
  if (now == SIG_ERR) return was_default ? SIG_DFL : before;
  if (!own_process()) return before;
  struct sigaction action = action_of(signal);
  if (now == SIG_DFL) {
    report_undecided();
    if (!crash_reported()) catch_fatal(signal);
  } else if (was_default && is_function(action) && layer_of(action) < 0 &&
             action.sa_sigaction != watch_later) {
    ours->later = action;
    action.sa_sigaction = watch_later;
    action.sa_flags |= SA_SIGINFO;
    libc_sigaction(signal, &action, nullptr);
  }
  return before;
}

CatchCallbackFaults::CatchCallbackFaults() {
  uint64_t fatal = 0;
  for (const int signal : kFatalSignals) {
    fatal |= bit_of(signal);
    const struct sigaction theirs = action_of(signal);
    if (layer_of(theirs) >= 0) continue;
    layers_of(signal)->during_callbacks = theirs;
    put_on_top(signal, theirs, on_fatal_during_callbacks);
  }
  mask_ = change_mask(SIG_UNBLOCK, fatal);
}

CatchCallbackFaults::~CatchCallbackFaults() {
  change_mask(SIG_SETMASK, mask_);
  for (const int signal : kFatalSignals) {
    if (action_of(signal).sa_sigaction != on_fatal_during_callbacks) continue;
    libc_sigaction(signal, &layers_of(signal)->during_callbacks, nullptr);
  }
}

}  // namespace epitaph::client
