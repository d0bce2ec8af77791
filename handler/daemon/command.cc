#include "handler/daemon/command.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <chrono>
#include <cstdlib>
#include <string>

#include "handler/process/disposition.h"
#include "schema/handoff/messages.h"

namespace epitaph {
namespace {

void take_default_action(int signal) {
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, signal);
  set_disposition(signal, SIG_DFL);
  raise(signal);
  sigprocmask(SIG_UNBLOCK, &one, nullptr);
  sigprocmask(SIG_BLOCK, &one, nullptr);
}

// Adds an entry to the environment, and returns room at its end for the command's pid.
std::span<char> add_entry_for_pid(std::span<char> entry, const std::string& start) {
  start.copy(entry.data(), entry.size());
  putenv(entry.data());
  return entry.subspan(start.size());
}

// Sockets from systemd are for the process that LISTEN_PID names.
std::span<char> blank_listen_pid() {
  const char* pid = std::getenv("LISTEN_PID");
  if (pid == nullptr || pid != std::to_string(getpid())) return {};
  static char entry[32];
  return add_entry_for_pid(entry, "LISTEN_PID=");
}

std::span<char> blank_origin() {
  static char entry[64];
  const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
  return add_entry_for_pid(entry,
                           fmt::format("{}={}-", handoff::kOriginVariable, now % 1'000'000'000));
}

}  // namespace

Result<Command> Command::start(std::span<char* const> arguments, const InheritedSignals& signals) {
  const std::array places_for_pid = {blank_listen_pid(), blank_origin()};
  volatile int error = 0;
  // posix_spawn cannot set the parent-death signal, without which a SIGKILL that is meant for the
  // command would reach only us.
  const pid_t pid = vfork();  // NOLINT(bugprone-unsafe-functions)
  if (pid == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (const std::span<char> place : places_for_pid) {
      std::to_chars(place.data(), place.data() + place.size(), getpid());
    }
    set_disposition(SIGCHLD, signals.on_child);
    sigprocmask(SIG_SETMASK, &signals.blocked, nullptr);
    execvp(arguments[0], arguments.data());
    error = errno;
    _exit(1);
  }
  if (pid > 0 && error == 0) return Command(pid);
  if (pid > 0) {
    waitpid(pid, nullptr, 0);
    errno = error;
  }
  return system_failure("cannot run {}", arguments[0]);
}

bool Command::lacks(const signalfd_siginfo& signal, GroupWitness& witness) const {
  const int number = static_cast<int>(signal.ssi_signo);
  // The terminal signals the whole group, except that a hang-up goes to the session's leader alone.
  const bool from_terminal = signal.ssi_code == SI_KERNEL && number != SIGALRM &&
                             ((number != SIGHUP && number != SIGCONT) || getsid(0) != getpid());
  const auto sender = static_cast<pid_t>(signal.ssi_pid);
  const bool to_group =
      signal.ssi_code == SI_USER && witness.heard(signal) && getpgid(pid_) == getpgrp();
  return !from_terminal && !to_group && sender != pid_ && sender != getpid();
}

void Command::forward(const signalfd_siginfo& signal, bool is_lacking) {
  const int number = static_cast<int>(signal.ssi_signo);
  if (!status_ && is_lacking) {
    if (signal.ssi_code == SI_QUEUE) {
      sigqueue(pid_, number, {.sival_ptr = reinterpret_cast<void*>(signal.ssi_ptr)});
    } else {
      kill(pid_, number);
    }
  }
  if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU) stop_signal_ = number;
  if (number == SIGCONT) {
    stop_signal_ = 0;
    stopped_ = false;
  }
  follow_stop();
}

void Command::note_child(pid_t pid, int status) {
  if (pid != pid_ || status_) return;
  stopped_ = WIFSTOPPED(status);
  if (!stopped_) status_ = status;
  follow_stop();
}

// A shell waits for us to stop. But if the command alone was stopped, it alone will be continued.
void Command::follow_stop() {
  if (!stopped_ || stop_signal_ == 0) return;
  stopped_ = false;
  take_default_action(std::exchange(stop_signal_, 0));
}

void end_like(int status) {
  if (WIFEXITED(status)) _exit(WEXITSTATUS(status));
  // Our core would overwrite the command's. PID 1 cannot kill itself, and goes on to the exit.
  prctl(PR_SET_DUMPABLE, 0);
  take_default_action(WTERMSIG(status));
  _exit(128 + WTERMSIG(status));
}

}  // namespace epitaph
