#include "handler/unwind/unwinder.h"

#include <algorithm>

namespace epitaph {
namespace {

// In the order in which they are asked about a frame.
constexpr auto kDetectors = {detect_hotspot, detect_native};

// More than fill the largest stacks in use.
constexpr size_t kMaxFrames = size_t{1} << 21;
// A step need not move up the stack when it starts or ends at an interrupted frame, or when the
// walk resumes after a gap. There are few of those in a real stack.
constexpr int kMaxIrregularSteps = 256;
constexpr size_t kStepsPerClockRead = 1024;

constexpr Stop kNoProgress{WalkEnd::kBadFrame, "the caller's frame is not above its callee's"};

}  // namespace

Unwinder::Unwinder(Cpu cpu, Memory& memory, Modules& modules) {
  for (const auto detect : kDetectors) {
    if (auto runtime = detect(cpu, memory, modules)) runtimes_.push_back(std::move(runtime));
  }
}

std::optional<Stop> Unwinder::step(Position& position, std::vector<WalkedFrame>& frames) {
  const Address pc = position.registers.pc();
  const Address sp = position.registers.sp();
  const bool was_interrupted = position.interrupted;
  const auto& owner =
      *std::ranges::find_if(runtimes_, [&](const auto& one) { return one->owns(position); });
  std::optional<Stop> stop = owner->step(position, frames);
  if (!stop && position.registers.sp() <= sp) {
    // On ppc64 a function can call without a frame of its own, as glibc does into the vDSO.
    const bool frameless = is_ppc64(position.registers.cpu()) && position.registers.sp() == sp &&
                           position.registers.pc() != pc;
    const bool excused =
        owner->switches_stacks() || was_interrupted || position.interrupted || frameless;
    if (!excused || ++irregular_steps_ > kMaxIrregularSteps) stop = kNoProgress;
  }
  for (const auto& runtime : runtimes_) {
    if (!stop && runtime != owner) stop = runtime->check_step(position);
  }
  if (!stop || ++irregular_steps_ > kMaxIrregularSteps) return stop;
  for (const auto& runtime : runtimes_) {
    if (runtime->resume(position, sp, *stop)) return std::nullopt;
  }
  return stop;
}

void Unwinder::walk(int32_t tid, const Registers& registers, bool interrupted, Deadline deadline,
                    WalkedStack& stack) {
  for (const auto& runtime : runtimes_) runtime->begin_thread(tid);
  walk_from({registers, FoundBy::kContext, interrupted}, deadline, stack);
}

void Unwinder::walk_past(const Registers& registers, Deadline deadline, WalkedStack& stack) {
  for (const auto& runtime : runtimes_) runtime->begin_past_stack();
  walk_from({registers, FoundBy::kContext, false}, deadline, stack);
}

void Unwinder::walk_from_records(int32_t tid, Cpu cpu, Deadline deadline, WalkedStack& stack) {
  for (const auto& runtime : runtimes_) runtime->begin_thread(tid);
  Position position{Registers(cpu, Address(), Address())};
  for (const auto& runtime : runtimes_) {
    if (runtime->start_from_records(position)) return walk_from(position, deadline, stack);
  }
  stack = {{}, {WalkEnd::kNoRegisters}};
}

void Unwinder::walk_from(Position position, Deadline deadline, WalkedStack& stack) {
  stack.frames.clear();
  irregular_steps_ = 0;
  for (size_t steps = 1;; ++steps) {
    auto stop = step(position, stack.frames);
    if (!stop && stack.frames.size() >= kMaxFrames) stop = Stop{WalkEnd::kFrameLimit};
    if (!stop && steps % kStepsPerClockRead == 0 && deadline.passed())
      stop = Stop{WalkEnd::kTimeLimit};
    if (stop) {
      stack.stop = *stop;
      return;
    }
  }
}

std::vector<int32_t> Unwinder::recorded_threads() {
  std::vector<int32_t> tids;
  for (const auto& runtime : runtimes_) runtime->list_threads(tids);
  return tids;
}

std::optional<int32_t> Unwinder::thread_out_of_memory(const Registers& registers,
                                                      std::string_view message) {
  for (const auto& runtime : runtimes_) {
    if (const auto tid = runtime->thread_out_of_memory(registers, message)) return tid;
  }
  return std::nullopt;
}

std::optional<VitalAddresses> Unwinder::locate_vitals() {
  for (const auto& runtime : runtimes_) {
    if (const auto vitals = runtime->locate_vitals()) return vitals;
  }
  return std::nullopt;
}

MemoryLayout Unwinder::locate_memory(Deadline deadline) {
  MemoryLayout layout;
  for (const auto& runtime : runtimes_) runtime->locate_memory(layout, deadline);
  return layout;
}

LockGraph Unwinder::read_locks(std::span<const Thread* const> threads, const LockLimits& limits) {
  LockGraph graph;
  for (const auto& runtime : runtimes_) runtime->add_waits(threads, limits, graph);
  return graph;
}

void Unwinder::walk_unmounted(int32_t tid, WalkedStack& stack) {
  stack = {{}, {WalkEnd::kVmData}};
  for (const auto& runtime : runtimes_) runtime->walk_unmounted(tid, stack);
}

void Unwinder::describe_process(v1::Report& report) {
  for (const auto& runtime : runtimes_) runtime->describe_process(report);
}

void Unwinder::describe_heap(v1::Report& report, Deadline deadline) {
  for (const auto& runtime : runtimes_) runtime->describe_heap(report, deadline);
}

void Unwinder::describe_thread(v1::Thread& thread) {
  for (const auto& runtime : runtimes_) runtime->describe_thread(thread);
}

void Unwinder::complete_name(v1::Thread& thread, Address sp) {
  for (const auto& runtime : runtimes_) runtime->complete_name(thread, sp);
}

void Unwinder::target_has_run() {
  for (const auto& runtime : runtimes_) runtime->target_has_run();
}

}  // namespace epitaph
