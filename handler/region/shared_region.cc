#include "handler/region/shared_region.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <csignal>

#include "handler/region/copying.h"
#include "handler/target/memory.h"
#include "schema/base/deadline.h"
#include "schema/handoff/messages.h"

namespace epitaph {
namespace {

using handoff::Turn;
using std::chrono::milliseconds;

#if defined(__x86_64__)
constexpr Cpu kHostCpu = Cpu::kX86_64;
#elif defined(__aarch64__)
constexpr Cpu kHostCpu = Cpu::kAarch64;
#else
constexpr Cpu kHostCpu = Cpu::kPpc64le;
#endif

Registers registers_of(const handoff::Context& context) {
  Registers registers(kHostCpu, Address(context.pc),
                      Address(context.registers[Registers::sp_number(kHostCpu)]));
  for (unsigned number = 0; number < Registers::kCount; ++number) {
    if (context.known >> number & 1) registers.set(number, context.registers[number]);
  }
  return registers;
}

void interrupt(pid_t pid, pid_t tid) {
  siginfo_t info{};
  info.si_signo = handoff::kInterruptSignal;
  info.si_code = SI_QUEUE;
  syscall(SYS_rt_tgsigqueueinfo, pid, tid, info.si_signo, &info);
}

}  // namespace

Result<SharedRegion> SharedRegion::open(int fd) {
  // A file that shrinks, or one of huge pages that runs out of them, would fault in the handler.
  constexpr int kSeals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;
  const int seals = fcntl(fd, F_GET_SEALS);
  struct statfs system{};
  if (seals < 0 || (seals & kSeals) != kSeals || fstatfs(fd, &system) != 0 ||
      system.f_type != TMPFS_MAGIC) {
    return failure("the client's region is not a sealed memfd");
  }
  struct stat file{};
  if (fstat(fd, &file) != 0 || file.st_size != sizeof(handoff::Region)) {
    return failure("the client's region has {} bytes, not {}", file.st_size,
                   sizeof(handoff::Region));
  }
  void* mapped = mmap(nullptr, sizeof(handoff::Region), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (mapped == MAP_FAILED) return system_failure("cannot map the client's region");
  return SharedRegion(static_cast<handoff::Region*>(mapped));
}

void SharedRegion::Unmap::operator()(handoff::Region* region) const {
  munmap(region, sizeof *region);
}

Turn SharedRegion::turn() const { return load(region_->turn); }

void SharedRegion::set_turn(Turn turn) {
  std::atomic_ref(region_->turn).store(turn);
  syscall(SYS_futex, &region_->turn, FUTEX_WAKE, INT_MAX);
}

bool SharedRegion::doze(Turn turn) const {
  const timespec nap{.tv_nsec = 10'000'000};
  syscall(SYS_futex, &region_->turn, FUTEX_WAIT, turn, &nap);
  return this->turn() == turn;
}

Result<ClientRequest> SharedRegion::accept() {
  Turn expected = Turn::kRequested;
  if (!std::atomic_ref(region_->turn).compare_exchange_strong(expected, Turn::kAccepted)) {
    return failure("the client has no request waiting");
  }
  auto accepted = request();
  if (!accepted) release();
  return accepted;
}

Result<ClientRequest> SharedRegion::request() const {
  const handoff::Request raw = copy_of(region_->request);
  if (raw.cause < handoff::Cause::kSignal || raw.cause > handoff::Cause::kVm ||
      raw.fault.tid <= 0 || raw.fault.signal < 0 || raw.fault.signal >= NSIG) {
    return failure("the client's request is malformed");
  }
  return ClientRequest{raw, registers_of(raw.context)};
}

void SharedRegion::release() { set_turn(Turn::kReleased); }

std::vector<ThreadRegisters> SharedRegion::park_threads(std::span<const pid_t> tids,
                                                        Memory& memory) {
  const pid_t requester = load(region_->request.fault.tid);
  std::vector<pid_t> others;
  for (const pid_t tid : tids) {
    if (tid == requester || others.size() == handoff::kParkedThreads) continue;
    region_->parked[others.size()] = {.tid = tid};
    others.push_back(tid);
  }
  region_->parked_count = others.size();
  set_turn(Turn::kParkThreads);
  // The client gives its threads a second.
  const Deadline deadline = Deadline::after(milliseconds(2000));
  while (doze(Turn::kParkThreads) && !deadline.passed()) {
  }

  std::vector<ThreadRegisters> parked;
  for (size_t slot = 0; slot < others.size(); ++slot) {
    const Address where(load(region_->parked[slot].context));
    if (!where) continue;
    if (const auto context = memory.read<handoff::Context>(where)) {
      parked.push_back({others[slot], registers_of(*context)});
    }
  }
  return parked;
}

bool SharedRegion::run_callbacks(pid_t pid, pid_t tid) {
  set_turn(Turn::kRunCallbacks);
  const Deadline all = Deadline::after(milliseconds(handoff::kAllCallbacksMs));
  Deadline one = Deadline::after(milliseconds(handoff::kCallbackMs));
  uint32_t started = 0;
  while (doze(Turn::kRunCallbacks)) {
    if (all.passed() || (pid > 0 && kill(pid, 0) != 0 && errno == ESRCH)) return false;
    const uint32_t now_started = load(region_->blob_count);
    if (now_started == started && !one.passed()) continue;
    if (now_started == started && started > 0 && pid > 0) interrupt(pid, tid);
    started = now_started;
    one = Deadline::after(milliseconds(handoff::kCallbackMs));
  }
  return true;
}

handoff::Ending SharedRegion::ending() const { return std::atomic_ref(region_->ending).load(); }

void SharedRegion::announce_lifeline() { std::atomic_ref(region_->has_lifeline).store(1); }

bool SharedRegion::refuses_lifelines() const {
  return std::atomic_ref(region_->refuses_lifelines).load() != 0;
}

Death SharedRegion::death(std::optional<int> wait_status, bool oom_kill) const {
  // After an exec, the status is another program's.
  const handoff::Ending ending = this->ending();
  if (ending == handoff::Ending::kOrdinary) return Death::kNone;
  if (!wait_status) {
    if (oom_kill) return Death::kOomKilled;
    return ending == handoff::Ending::kUnmarked ? Death::kNone : Death::kVanished;
  }
  switch (WIFSIGNALED(*wait_status) ? WTERMSIG(*wait_status) : 0) {
    case SIGKILL:
      return oom_kill ? Death::kOomKilled : Death::kKilled;
    case SIGABRT:
    case SIGBUS:
    case SIGFPE:
    case SIGILL:
    case SIGSEGV:
    case SIGSYS:
    case SIGTRAP:
      return Death::kSignal;
    default:
      return Death::kNone;
  }
}

}  // namespace epitaph
