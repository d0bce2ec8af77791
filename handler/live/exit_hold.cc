#include "handler/live/exit_hold.h"

#include <poll.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <csignal>

#include "handler/live/tracer.h"

namespace epitaph {
namespace {

bool await_kill(pid_t pid, int pidfd) {
  // The pid may have passed to another process.
  pollfd ended{pidfd, POLLIN, 0};
  if (ptrace(PTRACE_SEIZE, pid, nullptr, PTRACE_O_TRACEEXIT) != 0 || poll(&ended, 1, 0) != 0) {
    return false;
  }
  // WNOWAIT leaves an intercepted signal in place, to be delivered when the tracer has gone.
  siginfo_t event{};
  unsigned long status = 0;
  return waitid(P_PID, pid, &event, WEXITED | WSTOPPED | WNOWAIT | __WALL) == 0 &&
         event.si_code == CLD_TRAPPED && event.si_status >> 8 == PTRACE_EVENT_EXIT &&
         ptrace(PTRACE_GETEVENTMSG, pid, nullptr, &status) == 0 && status == SIGKILL;
}

}  // namespace

void hold_at_kill(pid_t pid, int pidfd, const std::function<void()>& read) {
  Tracer tracer;
  if (!tracer.prepare()) return;
  bool is_held = false;
  tracer.run([&] { is_held = await_kill(pid, pidfd); });
  if (is_held) read();
}

}  // namespace epitaph
