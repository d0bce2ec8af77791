#include "handler/live/tracer.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <system_error>

#include "handler/arch/arch.h"
#include "handler/live/proc_files.h"

namespace epitaph {
namespace {

using namespace std::chrono_literals;

// An uninterruptible wait that lasts longer is not worth holding the other threads for.
constexpr auto kPatience = 100ms;
constexpr auto kShortestNap = 10us;
constexpr auto kLongestNap = 1000us;
constexpr int kDescriptors = 1024;

void seize(Tracee& tracee) {
  if (ptrace(PTRACE_SEIZE, tracee.tid, nullptr, nullptr) == 0) {
    ptrace(PTRACE_INTERRUPT, tracee.tid, nullptr, nullptr);
    tracee.state = Tracee::State::kUnstopped;
  } else if (errno != ESRCH) {
    tracee.state = Tracee::State::kRefused;
    tracee.error = errno;
  }
}

std::optional<Registers> read_registers(pid_t tid) {
  std::array<uint64_t, 48> words;
  iovec buffer{words.data(), sizeof words};
  if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &buffer) != 0) return std::nullopt;
  return decode_registers(kHostCpu, arch_of(kHostCpu).regset,
                          std::as_bytes(std::span(words)).first(buffer.iov_len));
}

}  // namespace

Deadline::Clock::time_point Tracer::release() {
  if (!thread_.joinable()) return Deadline::Clock::now();
  {
    const std::lock_guard lock(mutex_);
    ending_ = true;
  }
  changed_.notify_all();
  thread_.join();
  return released_;
}

bool Tracer::prepare() {
  if (thread_.joinable()) return true;
  // Once a process has threads, each growth of its descriptor table waits for milliseconds.
  const UniqueFd highest(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, kDescriptors - 1));
  try {
    thread_ = std::thread(&Tracer::serve, this);
  } catch (const std::system_error&) {
    return false;
  }
  run([] {});
  return true;
}

void Tracer::stop(pid_t pid, int tasks, std::span<Tracee> tracees, Deadline deadline) {
  if (tracees.empty()) return;
  if (!prepare()) {
    for (Tracee& tracee : tracees) tracee = {tracee.tid, nullptr, Tracee::State::kRefused, EAGAIN};
    return;
  }
  held_.reserve(held_.size() + tracees.size());
  run([&] { stop_all(pid, tasks, tracees, deadline); });
}

void Tracer::run(const std::function<void()>& job) {
  run_aside(std::cref(job));
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !job_; });
}

void Tracer::run_aside(std::function<void()> chore) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !job_; });
  job_ = std::move(chore);
  lock.unlock();
  changed_.notify_all();
}

void Tracer::serve() {
  prctl(PR_SET_TIMERSLACK, 1);
  for (;;) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return job_ || ending_; });
    if (ending_) break;
    job_();
    job_ = nullptr;
    lock.unlock();
    changed_.notify_all();
  }
  // This fails once the process has been killed, and our end does the rest.
  for (const Held& held : held_) ptrace(PTRACE_DETACH, held.tid, nullptr, held.signal);
  released_ = Deadline::Clock::now();
}

void Tracer::stop_all(pid_t pid, int tasks, std::span<Tracee> tracees, Deadline deadline) {
  for (Tracee& tracee : tracees) seize(tracee);
  const Deadline patience = Deadline::after(kPatience);
  // waitid has no timeout, and waiting for SIGCHLD would take over the whole process's mask.
  for (auto nap = kShortestNap;; nap = std::min(nap * 2, kLongestNap)) {
    const bool impatient = patience.passed();
    bool waiting = false;
    for (Tracee& tracee : tracees) {
      if (tracee.state != Tracee::State::kUnstopped || collect(pid, tracee)) continue;
      // A main thread that has ended says nothing until all others have.
      const char state = impatient && !waiting ? state_of(tasks, tracee.tid) : 'R';
      if (state == 'Z') tracee.state = Tracee::State::kGone;
      waiting |= state != 'D' && state != 'Z';
    }
    if (!waiting || deadline.passed()) return;
    std::this_thread::sleep_for(nap);
  }
}

bool Tracer::collect(pid_t pid, Tracee& tracee) {
  // WNOWAIT leaves an intercepted signal in place, to be delivered even if we are killed.
  siginfo_t info{};
  const int result =
      waitid(P_PID, tracee.tid, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL);
  if (result == 0 && info.si_pid == 0) return false;
  tracee.state = Tracee::State::kGone;
  if (result != 0) return true;
  int status = info.si_status;
  if (info.si_code != CLD_TRAPPED) {
    // gVisor's waitid calls a stop a death. Only a thread that has stopped answers this.
    if (ptrace(PTRACE_GETSIGINFO, tracee.tid, nullptr, &info) != 0) return true;
    status = info.si_code >> 8 == PTRACE_EVENT_STOP ? info.si_code : info.si_signo;
  }

  held_.push_back({tracee.tid, status >> 8 == PTRACE_EVENT_STOP ? 0 : status});
  // The tid may have passed to another process since it was listed.
  if (tgkill(pid, tracee.tid, 0) != 0 && errno == ESRCH) return true;
  *tracee.registers = read_registers(tracee.tid);
  tracee.state = Tracee::State::kStopped;
  return true;
}

}  // namespace epitaph
