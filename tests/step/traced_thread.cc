#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "handler/arch/arch.h"
#include "stepped_thread.h"

namespace epitaph {
namespace {

class TracedThread final : public SteppedThread {
 public:
  Cpu cpu() const override { return Cpu::kX86_64; }

  bool step() override { return resume(PTRACE_SINGLESTEP); }

  bool run_to(Address pc) override {
    // Once it has stepped over a popf, the kernel takes the trap flag for the program's own.
    constexpr long kTrapFlag = 0x100;
    constexpr size_t kFlags = offsetof(user, regs.eflags);
    ptrace(PTRACE_POKEUSER, tid(), kFlags, ptrace(PTRACE_PEEKUSER, tid(), kFlags, 0) & ~kTrapFlag);
    const auto set_debug_register = [&](int number, uint64_t value) {
      return ptrace(PTRACE_POKEUSER, tid(), offsetof(user, u_debugreg) + number * sizeof(long),
                    value) == 0;
    };
    return set_debug_register(0, pc.value()) && set_debug_register(7, 1) && resume(PTRACE_CONT) &&
           set_debug_register(7, 0);
  }

  Registers registers() override {
    user_regs_struct saved{};
    ptrace(PTRACE_GETREGS, tid(), 0, &saved);
    return *decode_registers(cpu(), arch_of(cpu()).regset, std::as_bytes(std::span(&saved, 1)));
  }

 private:
  Result<> stop() override {
    if (ptrace(PTRACE_SEIZE, tid(), 0, PTRACE_O_EXITKILL) != 0 ||
        ptrace(PTRACE_INTERRUPT, tid(), 0, 0) != 0 || waitpid(tid(), nullptr, __WALL) != tid()) {
      return system_failure("cannot trace thread {}", tid());
    }
    return {};
  }

  bool resume(__ptrace_request request) {
    forget_memory();
    for (int signal = 0; signal != SIGTRAP;) {
      int status = 0;
      if (ptrace(request, tid(), 0, signal) != 0 || waitpid(tid(), &status, __WALL) != tid() ||
          !WIFSTOPPED(status)) {
        return false;
      }
      signal = WSTOPSIG(status);
    }
    return true;
  }
};

}  // namespace

std::unique_ptr<SteppedThread> traced_thread() { return std::make_unique<TracedThread>(); }

}  // namespace epitaph
