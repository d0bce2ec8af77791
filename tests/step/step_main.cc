// Single-steps Stepped.java, walks its stack at each instruction and prints the scores as lines of
// "KIND<tab>CHECKED<tab>WRONG<tab>UNRESOLVED". Standard input is the program's output. The program
// waits on its own input, which is a pipe that this has as descriptor GO. With CPU and SOCKET it
// runs in qemu-user. A sample of the walks is recorded in the file that STEP_RECORDING names, if
// any.
//
// Usage: step_check GO [CPU SOCKET]

#include <algorithm>
#include <fstream>
#include <iostream>
#include <ranges>
#include <unordered_set>

#include "handler/arch/arch.h"
#include "handler/symbols/modules.h"
#include "handler/unwind/unwinder.h"
#include "recording.h"
#include "schema/base/files.h"
#include "shadow_stack.h"
#include "stepped_thread.h"

namespace epitaph {
namespace {

constexpr size_t kFramesShown = 5;
// Native code runs far more instructions than the code of interest does, and would swamp the
// scores. So each of its instructions is checked once, and the rest of a long call runs freely.
constexpr size_t kLongNativeCall = 1000;
constexpr size_t kLongEmulatedCall = 100;

std::string code_kind(const WalkedStack& stack) {
  const JvmFrame* top = nullptr;
  for (const WalkedFrame& frame : stack.frames) {
    if (!frame.jvm) return "native code";
    top = frame.jvm;
    if (!top->inlined) break;
  }
  if (!top) return "unknown";
  if (top->kind == JvmFrame::Kind::kInterpreted) return "interpreter";
  if (top->kind == JvmFrame::Kind::kCompiled) {
    return top->native_method ? "native wrappers" : std::string(top->compiler) + " code";
  }
  const auto names = [&](const char* part) {
    return top->function.find(part) != std::string::npos;
  };
  if (names("Interpreter")) return "interpreter entries and exits";
  if (names("adapter") || names("Adapter")) return "adapters";
  if (names("vtable") || names("inline cache") || names("InlineCache") || names("static call")) {
    return "inline caches, vtable and itable stubs";
  }
  if (names("xception") || names("rethrow")) return "exception stubs";
  if (names("eoptimiz") || names("UncommonTrap")) return "deoptimization stubs";
  return names("StubRoutines") ? "arraycopy and other routines" : "runtime stubs";
}

void show(const WalkedStack& stack, const ShadowStack& shadow, Modules& modules) {
  fmt::print(stderr, "{}; walk ended with {} {}\n", shadow.describe(),
             static_cast<int>(stack.stop.end), stack.stop.detail ? stack.stop.detail : "");
  for (const WalkedFrame& frame : stack.frames | std::views::take(kFramesShown)) {
    const Module* module = modules.find(frame.pc);
    if (frame.gap) fmt::print(stderr, "  gap: {}\n", frame.gap);
    fmt::print(
        stderr, "  {:#x} found by {} {}\n", frame.pc.value(), static_cast<int>(frame.found_by),
        frame.jvm ? frame.jvm->function
        : module
            ? fmt::format("{}+{:#x}", module->file_name(), frame.pc.value() - module->load_bias)
            : "");
  }
}

// A place that only this thread will reach, or null. A signal handler may move the pc at which it
// interrupted the JVM's code, so it is known to come only as far as the trampoline.
Address end_of_native_call(const WalkedStack& stack, bool or_of_handler) {
  const auto caller =
      std::ranges::find_if(stack.frames, [](const auto& frame) { return frame.jvm; });
  if (caller == stack.frames.end()) return {};
  if (!caller->interrupted) return caller->pc;
  return or_of_handler && caller - stack.frames.begin() > 1 ? std::prev(caller)->pc : Address();
}

Result<std::unique_ptr<SteppedThread>> thread_named_by(std::span<char*> arguments) {
  if (arguments.empty()) return traced_thread();
  const auto cpu = cpu_named(arguments[0]);
  if (!cpu) return failure("{} is no CPU", arguments[0]);
  return emulated_thread(*cpu, arguments[1], STDIN_FILENO);
}

Result<> check(int go, std::span<char*> arguments) {
  auto made = thread_named_by(arguments);
  if (!made) return made.error();
  SteppedThread& thread = **made;
  pid_t tid = 0;
  uint64_t shadow_address = 0;
  if (!(std::cin >> tid >> shadow_address)) return failure("the program did not start");
  if (auto attached = thread.attach(tid); !attached) return attached;
  Modules modules(thread);
  Unwinder unwinder(thread.cpu(), thread.memory(), modules);
  if (auto sent = write_all(go, "\n"); !sent) return sent;

  std::ofstream recording;
  std::optional<Recorder> recorder;
  if (const char* path = std::getenv("STEP_RECORDING")) {
    recording.open(path);
    recorder.emplace(thread, recording);
  }

  const size_t patience = thread.cpu() == kHostCpu ? kLongNativeCall : kLongEmulatedCall;
  ShadowStack shadow;
  WalkedStack stack;
  std::unordered_set<Address> native_seen;
  Address last_bad;
  Result<> outcome;
  for (size_t native_steps = 0;;) {
    // The walk before this step may have been a while ago, but in the same call to native code.
    const bool reserves = native_steps > 0 && thread.at_reservation();
    const Address end =
        reserves || native_steps > patience ? end_of_native_call(stack, reserves) : Address();
    if (!(end ? thread.run_to(end) : thread.step())) {
      outcome = failure("the thread ended early");
      break;
    }
    const Registers registers = thread.registers();
    native_steps = modules.find(registers.pc()) ? native_steps + 1 : 0;
    if (native_steps > 1 && !native_seen.insert(registers.pc()).second) continue;
    const uint64_t path = thread.memory().read<uint64_t>(Address(shadow_address)).value_or(0);
    if (path == 0) break;
    shadow.update(path);
    unwinder.target_has_run();
    unwinder.walk(tid, registers, true, Deadline::after(std::chrono::minutes(1)), stack);
    if (shadow.judge(stack, code_kind(stack))) {
      if (recorder) recorder->offer(tid, registers, stack);
      continue;
    }
    // Of a run of bad instructions, the first says most.
    if (registers.pc() - std::exchange(last_bad, registers.pc()) > 15) show(stack, shadow, modules);
  }
  for (const auto& [kind, score] : shadow.scores()) {
    fmt::print("{}\t{}\t{}\t{}\n", kind, score.checked, score.wrong, score.unresolved);
  }
  return outcome;
}

}  // namespace
}  // namespace epitaph

int main(int argc, char** argv) {
  if (argc != 2 && argc != 4) return 2;
  const auto result = epitaph::check(std::stoi(argv[1]), {argv + 2, argv + argc});
  if (!result) fmt::print(stderr, "step_check: {}\n", result.error().message);
  return result ? 0 : 1;
}
