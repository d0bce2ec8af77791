#include "handler/region/shared_region.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <csignal>
#include <tuple>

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
  for (unsigned number = 0; number < std::size(context.registers); ++number) {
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

// A file that shrinks, or one of huge pages that runs out of them, would fault in the handler.
Result<void*> map_sealed(int fd, off_t size) {
  constexpr int kSeals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;
  const int seals = fcntl(fd, F_GET_SEALS);
  struct statfs system{};
  struct stat file{};
  if (seals < 0 || fstatfs(fd, &system) != 0 || system.f_type != TMPFS_MAGIC) {
    return failure("the client's region is not a memfd");
  }
  if ((seals & F_SEAL_SEAL) == 0) {
    if (fstat(fd, &file) == 0 && file.st_size == 0) std::ignore = ftruncate(fd, size);
    fcntl(fd, F_ADD_SEALS, kSeals);
  }
  if ((fcntl(fd, F_GET_SEALS) & kSeals) != kSeals) {
    return failure("the client's region cannot be sealed");
  }
  if (fstat(fd, &file) != 0 || file.st_size != size) {
    return failure("the client's region has {} bytes, not {}", file.st_size, size);
  }
  void* mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (mapped == MAP_FAILED) return system_failure("cannot map the client's region");
  return mapped;
}

template <typename Take>
void take_entries(handoff::Ring& ring, bool& has_more, Take take) {
  for (uint32_t& slot : ring.slots) {
    const uint32_t entry = load(slot);
    has_more |= entry == handoff::Ring::kComing;
    if (entry != 0 && entry != handoff::Ring::kComing) take(std::atomic_ref(slot).exchange(0));
  }
}

}  // namespace

Result<SharedRegion> SharedRegion::open(int fd) {
  const auto mapped = map_sealed(fd, sizeof(handoff::Region));
  if (!mapped) return mapped.error();
  return SharedRegion(static_cast<handoff::Region*>(*mapped));
}

Result<SharedRegion> SharedRegion::blank() {
  void* mapped = mmap(nullptr, sizeof(handoff::Region), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return system_failure("cannot map a region");
  return SharedRegion(static_cast<handoff::Region*>(mapped));
}

void SharedRegion::open_state(int fd) {
  if (const auto mapped = map_sealed(fd, sizeof(handoff::State))) {
    state_.reset(static_cast<handoff::State*>(*mapped));
  }
}

void SharedRegion::Unmap::operator()(void* memory) const { munmap(memory, size); }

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
  if (raw.cause < handoff::Cause::kSignal || raw.cause > handoff::Cause::kSummoned ||
      raw.fault.tid <= 0 || raw.fault.signal < 0 || raw.fault.signal >= NSIG) {
    return failure("the client's request is malformed");
  }
  return ClientRequest{raw, registers_of(raw.context)};
}

bool SharedRegion::claim_constructed_oom() {
  return std::atomic_ref(region_->has_constructed_oom).exchange(1) == 0;
}

void SharedRegion::release() { set_turn(Turn::kReleased); }

std::vector<ThreadRegisters> SharedRegion::park_threads(std::span<const pid_t> tids,
                                                        Memory& memory) {
  const pid_t requester = load(region_->request.fault.tid);
  std::vector<pid_t> others;
  for (const pid_t tid : tids) {
    if (tid == requester || others.size() == handoff::kParkedThreads) continue;
    region_->parked[others.size()] = tid;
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
    const Address where(load(region_->parked[slot]));
    if (where == Address(others[slot])) continue;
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
    const uint32_t now_started = state_ ? load(state_->blob_count) : 0;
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

bool SharedRegion::has_vm() const { return load(region_->has_vm) != 0; }

uint32_t SharedRegion::origin() const { return load(region_->origin); }

void SharedRegion::set_labels(std::string_view service, std::string_view release) {
  auto* label = region_->labels;
  for (const std::string_view text : {service, release}) {
    label->size = text.copy(label->bytes, sizeof label->bytes);
    ++label;
  }
}

void SharedRegion::set_stopping(handoff::Stopping stopping) {
  std::atomic_ref(region_->stopping).store(stopping);
  syscall(SYS_futex, &region_->stopping, FUTEX_WAKE, INT_MAX);
}

bool SharedRegion::declines_exit_record() const { return load(region_->exit.is_declined) != 0; }

std::string SharedRegion::exception_text() const {
  const handoff::ExceptionText& text = region_->exit.exception;
  return {text.bytes, std::min(load(text.size), handoff::ExceptionText::kCapacity)};
}

std::string SharedRegion::printed_text() const {
  const auto& ring = region_->exit.printed;
  const size_t size = load(region_->exit.printed_size);
  if (size <= sizeof ring) return {ring, size};
  const size_t oldest = size % sizeof ring;
  const std::string text = std::string(ring + oldest, sizeof ring - oldest).append(ring, oldest);
  // A line that has lost its start may have lost what shows that it holds a secret.
  return text.substr(std::min(text.find('\n'), text.size()));
}

void SharedRegion::mark_exec() { std::atomic_ref(region_->ending).store(handoff::Ending::kExec); }

std::string SharedRegion::next_program() const {
  return std::string(bytes_of(copy_of(region_->next_program)));
}

bool SharedRegion::has_announced_children() const { return load(region_->children.announced) != 0; }

ChildNews SharedRegion::take_child_news() {
  constexpr uint32_t kBits = handoff::Children::kSignalBits;
  handoff::Children& children = region_->children;
  ChildNews news = {.has_more = std::atomic_ref(children.announced).exchange(0) != 0};
  take_entries(children.forked, news.has_more,
               [&](uint32_t pid) { news.forked.push_back(static_cast<pid_t>(pid)); });
  take_entries(children.killed, news.has_more, [&](uint32_t entry) {
    news.killed.emplace_back(entry >> kBits, entry % (1U << kBits));
  });
  return news;
}

}  // namespace epitaph
