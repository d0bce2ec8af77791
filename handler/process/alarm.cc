#include "handler/process/alarm.h"

#include <sys/time.h>

#include <csignal>

#include "handler/process/disposition.h"

namespace epitaph {

void end_after(std::chrono::milliseconds time) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGALRM);
  set_disposition(SIGALRM, SIG_DFL);
  sigprocmask(SIG_UNBLOCK, &signals, nullptr);
  const itimerval timer = {.it_value = {time.count() / 1000, time.count() % 1000 * 1000}};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

}  // namespace epitaph
