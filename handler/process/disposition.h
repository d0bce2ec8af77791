#pragma once

#include <csignal>

namespace epitaph {

// As std::signal, for SIG_DFL and SIG_IGN. libjsig, which a JVM's environment may preload into us
// too, prints a warning for that one.
inline sighandler_t set_disposition(int signal, sighandler_t disposition) {
  struct sigaction action = {};
  struct sigaction before = {};
  action.sa_handler = disposition;
  sigaction(signal, &action, &before);
  return before.sa_handler;
}

}  // namespace epitaph
