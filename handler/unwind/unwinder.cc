#include "handler/unwind/unwinder.h"

#include "handler/symbols/modules.h"
#include "handler/unwind/hotspot/java_stepper.h"
#include "handler/unwind/native/native_stepper.h"

namespace epitaph {
namespace {

// More than fill the largest stacks in use.
constexpr size_t kMaxFrames = size_t{1} << 21;
// A step need not move up the stack when it starts or ends at an interrupted frame, or when the
// walk resumes after a gap. There are few of those in a real stack.
constexpr int kMaxIrregularSteps = 256;
constexpr size_t kStepsPerClockRead = 1024;

constexpr Stop kNoProgress{WalkEnd::kBadFrame, "the caller's frame is not above its callee's"};
constexpr Stop kOvershot{WalkEnd::kBadFrame, "native frames do not lead back to their Java caller"};
constexpr Stop kUnknownJvm{WalkEnd::kVmData, "this JVM's Java frames cannot be walked"};

}  // namespace

struct Unwinder::State {
  void look_for_jvm() {
    const Module* libjvm = jvm ? nullptr : modules.find_named("libjvm.so");
    if (libjvm) jvm.emplace(cpu, memory, modules, *libjvm);
  }

  // Null unless Java frames can be walked.
  hotspot::JavaStepper* java() {
    if (!java_stepper && jvm && jvm->layout.fault.empty()) java_stepper.emplace(*jvm);
    return java_stepper ? &*java_stepper : nullptr;
  }

  Cpu cpu;
  Memory& memory;
  Modules& modules;
  std::unique_ptr<NativeStepper> native = make_native_stepper(cpu, memory, modules);
  std::optional<hotspot::Jvm> jvm;
  std::optional<hotspot::JavaStepper> java_stepper;
};

Unwinder::Unwinder(Cpu cpu, Memory& memory, Modules& modules)
    : state_(new State{cpu, memory, modules}) {
  state_->look_for_jvm();
}

Unwinder::~Unwinder() = default;

void Unwinder::walk(int32_t tid, const Registers& registers, bool interrupted, Deadline deadline,
                    WalkedStack& stack) {
  hotspot::JavaStepper* const java = state_->java();
  if (java) java->begin_thread(tid);
  const bool unknown_jvm = state_->jvm && !java;
  stack.frames.clear();
  Position position{registers, FoundBy::kContext, interrupted};
  int irregular_steps = 0;

  const auto step = [&]() -> std::optional<Stop> {
    const Address pc = position.registers.pc();
    const Address sp = position.registers.sp();
    const bool was_interrupted = position.interrupted;
    if (unknown_jvm && !state_->modules.find(pc) &&
        (!was_interrupted || state_->modules.find_mapping(pc))) {
      stack.frames.push_back(position.frame());
      return kUnknownJvm;
    }
    const bool in_java = java && java->owns(pc);
    auto stop =
        in_java ? java->step(position, stack.frames) : state_->native->step(position, stack.frames);
    if (!stop && position.registers.sp() <= sp) {
      // On ppc64 a function can call without a frame of its own, as glibc does into the vDSO.
      const bool frameless = is_ppc64(position.registers.cpu()) && position.registers.sp() == sp &&
                             position.registers.pc() != pc;
      const bool excused = in_java || was_interrupted || position.interrupted || frameless;
      if (!excused || ++irregular_steps > kMaxIrregularSteps) stop = kNoProgress;
    }
    if (!java) return stop;
    if (!stop && !in_java && java->overshot(position)) stop = kOvershot;
    if (!stop || (stop->end == WalkEnd::kComplete && !java->expects_frames())) return stop;
    const char* reason = stop->detail ? stop->detail : kOvershot.detail;
    if (++irregular_steps <= kMaxIrregularSteps && java->resume(position, sp, reason))
      return std::nullopt;
    return stop;
  };

  for (size_t steps = 1;; ++steps) {
    auto stop = step();
    if (!stop && stack.frames.size() >= kMaxFrames) stop = Stop{WalkEnd::kFrameLimit};
    if (!stop && steps % kStepsPerClockRead == 0 && deadline.passed())
      stop = Stop{WalkEnd::kTimeLimit};
    if (stop) {
      stack.stop = *stop;
      return;
    }
  }
}

void Unwinder::target_has_run() {
  state_->java_stepper.reset();
  state_->native->target_has_run();
  state_->look_for_jvm();
}

std::optional<JvmFacts> Unwinder::jvm() {
  return state_->jvm ? std::optional(state_->jvm->facts()) : std::nullopt;
}

std::optional<JavaThreadFacts> Unwinder::java_thread(int32_t tid, Address sp) {
  hotspot::JavaStepper* const java = state_->java();
  return java ? java->thread_facts(tid, sp) : std::nullopt;
}

}  // namespace epitaph
