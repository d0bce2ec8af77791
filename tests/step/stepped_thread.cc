#include "stepped_thread.h"

#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <cstring>

#include "schema/base/files.h"

namespace epitaph {

Result<std::unique_ptr<SteppedThread>> SteppedThread::seize(pid_t tid) {
  if (ptrace(PTRACE_SEIZE, tid, 0, PTRACE_O_EXITKILL) != 0 ||
      ptrace(PTRACE_INTERRUPT, tid, 0, 0) != 0 || waitpid(tid, nullptr, __WALL) != tid) {
    return system_failure("cannot trace thread {}", tid);
  }
  auto maps = read_file(fmt::format("/proc/{}/maps", tid), 1 << 24);
  if (!maps) return maps.error();
  return std::unique_ptr<SteppedThread>(new SteppedThread(tid, *std::move(maps)));
}

SteppedThread::SteppedThread(pid_t tid, std::string maps)
    : tid_(tid), maps_(std::move(maps)), mappings_(parse_mappings(maps_)) {}

bool SteppedThread::step() { return resume(PTRACE_SINGLESTEP); }

bool SteppedThread::run_to(Address pc) {
  // Once it has stepped over a popf, the kernel takes the trap flag for the program's own.
  constexpr long kTrapFlag = 0x100;
  constexpr size_t kFlags = offsetof(user, regs.eflags);
  ptrace(PTRACE_POKEUSER, tid_, kFlags, ptrace(PTRACE_PEEKUSER, tid_, kFlags, 0) & ~kTrapFlag);
  const auto set_debug_register = [&](int number, uint64_t value) {
    return ptrace(PTRACE_POKEUSER, tid_, offsetof(user, u_debugreg) + number * sizeof(long),
                  value) == 0;
  };
  return set_debug_register(0, pc.value()) && set_debug_register(7, 1) && resume(PTRACE_CONT) &&
         set_debug_register(7, 0);
}

bool SteppedThread::resume(int request) {
  blocks_.clear();
  for (int signal = 0; signal != SIGTRAP;) {
    int status = 0;
    if (ptrace(static_cast<__ptrace_request>(request), tid_, 0, signal) != 0 ||
        waitpid(tid_, &status, __WALL) != tid_ || !WIFSTOPPED(status)) {
      return false;
    }
    signal = WSTOPSIG(status);
  }
  return true;
}

Registers SteppedThread::registers() const {
  user_regs_struct r{};
  ptrace(PTRACE_GETREGS, tid_, 0, &r);
  Registers registers(Cpu::kX86_64, Address(r.rip), Address(r.rsp));
  unsigned number = 0;
  for (const uint64_t value : {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9,
                               r.r10, r.r11, r.r12, r.r13, r.r14, r.r15}) {
    registers.set(number++, value);
  }
  return registers;
}

UniqueFd SteppedThread::open_file(const Mapping& mapping, std::string_view /*build_id*/) {
  return UniqueFd(open(std::string(mapping.path).c_str(), O_RDONLY | O_CLOEXEC));
}

size_t SteppedThread::read_some(Address address, std::span<std::byte> out) {
  const Address start(address.value() & -kBlock);
  auto [block, added] = blocks_.try_emplace(start);
  const iovec local{block->second.data(), kBlock};
  const iovec remote{reinterpret_cast<void*>(start.value()), kBlock};
  if (added && process_vm_readv(tid_, &local, 1, &remote, 1, 0) != kBlock) {
    blocks_.erase(block);
    return 0;
  }
  const size_t count = std::min(out.size(), kBlock - (address - start));
  std::memcpy(out.data(), block->second.data() + (address - start), count);
  return count;
}

}  // namespace epitaph
