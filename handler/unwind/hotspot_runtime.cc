#include "epitaph/v1/report.pb.h"
#include "handler/symbols/modules.h"
#include "handler/unwind/hotspot/continuations.h"
#include "handler/unwind/hotspot/heap_classes.h"
#include "handler/unwind/hotspot/java_locks.h"
#include "handler/unwind/hotspot/java_stepper.h"
#include "handler/unwind/hotspot/vitals.h"
#include "handler/unwind/hotspot/vm_memory.h"
#include "handler/unwind/hotspot/vm_operation.h"
#include "handler/unwind/hotspot/vm_threads.h"
#include "handler/unwind/runtime.h"
#include "schema/fields/missing.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

constexpr Stop kOvershot{WalkEnd::kBadFrame, "native frames do not lead back to their Java caller"};
constexpr Stop kUnknownJvm{WalkEnd::kVmData, "this JVM's Java frames cannot be walked"};
constexpr const char* kNotStopped = "native frames cannot be found without stopping the thread";
constexpr Stop kBadChunk{WalkEnd::kVmData, "a virtual thread's frames on the heap cannot be read"};

// The threads without a carrier that a lock graph names.
struct Unmounted {
  Unmounted(hotspot::StoppedJvm& vm, std::unordered_map<int32_t, Address> threads)
      : objects(std::move(threads)), memory(vm.peek.memory()), rules(vm, memory), frames(vm) {}

  std::unordered_map<int32_t, Address> objects;
  hotspot::FutureMemory memory;
  hotspot::FrameRules rules;
  hotspot::JavaFrames frames;
};

class HotSpotRuntime final : public Runtime {
 public:
  HotSpotRuntime(Cpu cpu, Memory& memory, Modules& modules, const Module& libjvm)
      : jvm_(cpu, memory, modules, libjvm) {
    target_has_run();
  }

  void begin_thread(int32_t tid) override {
    if (java_) java_->begin_thread(tid);
  }

  void begin_past_stack() override {
    if (java_) java_->begin_past_stack();
  }

  bool owns(const Position& position) override {
    const Address pc = position.registers.pc();
    if (java_) return java_->owns(pc);
    // Any code outside the modules may be the VM's, where native rules would find wrong callers.
    return !jvm_.modules.find(pc) && (!position.interrupted || jvm_.modules.find_mapping(pc));
  }

  std::optional<Stop> step(Position& position, std::vector<WalkedFrame>& frames) override {
    if (java_) return java_->step(position, frames);
    frames.push_back(position.frame());
    return kUnknownJvm;
  }

  bool switches_stacks() const override { return true; }

  std::optional<Stop> check_step(const Position& caller) override {
    return java_ && java_->overshot(caller) ? std::optional(kOvershot) : std::nullopt;
  }

  bool resume(Position& position, Address sp, Stop stop) override {
    return java_ && (stop.end != WalkEnd::kComplete || java_->expects_frames()) &&
           java_->resume(position, sp, stop.detail ? stop.detail : kOvershot.detail);
  }

  bool start_from_records(Position& position) override {
    return java_ && java_->expects_frames() && java_->resume(position, Address(), kNotStopped) &&
           position.found_by != FoundBy::kGuess;
  }

  void list_threads(std::vector<int32_t>& tids) override {
    if (!java_) return;
    for (const auto& [tid, thread] : java_->threads().all()) {
      if (tid > 0) tids.push_back(tid);
    }
  }

  std::optional<int32_t> thread_out_of_memory(const Registers& registers,
                                              std::string_view message) override {
    return java_ ? hotspot::thread_out_of_memory(java_->vm(), registers, message) : std::nullopt;
  }

  void locate_memory(MemoryLayout& layout, Deadline deadline) override {
    if (java_) hotspot::locate_memory(java_->vm(), deadline, layout);
  }

  std::optional<VitalAddresses> locate_vitals() override {
    // The counters are there once the VM has threads.
    if (!java_ || java_->threads().all().size() < 2) return std::nullopt;
    return hotspot::locate_vitals(jvm_);
  }

  void describe_process(v1::Report& report) override {
    const JvmFacts facts = jvm_.facts();
    v1::Jvm& jvm = *report.mutable_jvm();
    jvm.set_version(valid_utf8(facts.version));
    jvm.set_name(valid_utf8(facts.name));
    jvm.set_collector(valid_utf8(facts.collector));
    jvm.set_command(valid_utf8(facts.command));
    for (const std::string& option : facts.options) jvm.add_options(valid_utf8(option));
    jvm.set_max_heap_bytes(facts.max_heap_bytes);
    jvm.set_max_metaspace_bytes(facts.max_metaspace_bytes);
    jvm.set_max_direct_bytes(facts.max_direct_bytes);
    jvm.set_thread_stack_bytes(facts.thread_stack_bytes);
    for (const auto& [what, why] : {std::pair("Java frames", facts.unwalkable),
                                    std::pair("certainty of Java frames", facts.doubt)}) {
      if (!why.empty()) add_missing(report, what, why);
    }
  }

  void describe_heap(v1::Report& report, Deadline deadline) override {
    if (java_) hotspot::add_heap_classes(java_->vm(), deadline, report);
  }

  void describe_thread(v1::Thread& thread) override {
    if (!java_) return;
    const Address object = unmounted_object(thread.tid());
    const auto facts = object ? hotspot::unmounted_facts(java_->vm(), object)
                              : java_->threads().facts(thread.tid());
    if (!facts) return;
    thread.set_name(valid_utf8(facts->name));
    thread.set_java_state(facts->java_state);
    thread.set_vm_state(facts->vm_state);
    if (!facts->compiling.empty()) thread.set_compiling(valid_utf8(facts->compiling));
    if (facts->joins_tid != 0) thread.set_joins_tid(facts->joins_tid);
    if (facts->virtual_thread) thread.set_virtual_thread(valid_utf8(*facts->virtual_thread));
  }

  void complete_name(v1::Thread& thread, Address sp) override {
    if (!java_ || thread.name().empty() || java_->threads().find(thread.tid())) return;
    for (const std::string& name : hotspot::vm_thread_names(jvm_, thread.tid(), sp)) {
      if (name.starts_with(thread.name())) return thread.set_name(valid_utf8(name));
    }
  }

  void add_waits(std::span<const Thread* const>, const LockLimits& limits,
                 LockGraph& graph) override {
    if (!java_) return;
    hotspot::JavaLocks locks = hotspot::read_locks(java_->vm(), limits);
    graph = std::move(locks.graph);  // no runtime comes before this one
    unmounted_.emplace(java_->vm(), std::move(locks.unmounted));
  }

  void walk_unmounted(int32_t tid, WalkedStack& stack) override {
    const Address object = unmounted_object(tid);
    if (!object) return;
    const bool whole = hotspot::add_unmounted_frames(java_->vm(), unmounted_->rules,
                                                     unmounted_->frames, object, stack.frames);
    stack.stop = whole ? Stop{} : kBadChunk;
  }

  void target_has_run() override {
    unmounted_.reset();
    if (jvm_.layout.fault.empty()) java_.emplace(jvm_);
  }

 private:
  Address unmounted_object(int32_t tid) const {
    return tid < 0 && unmounted_ && unmounted_->objects.contains(tid) ? unmounted_->objects.at(tid)
                                                                      : Address();
  }

  hotspot::Jvm jvm_;
  std::optional<hotspot::JavaStepper> java_;  // when Java frames can be walked
  std::optional<Unmounted> unmounted_;
};

}  // namespace

std::unique_ptr<Runtime> detect_hotspot(Cpu cpu, Memory& memory, Modules& modules) {
  const Module* libjvm = modules.find_named("libjvm.so");
  return libjvm ? std::make_unique<HotSpotRuntime>(cpu, memory, modules, *libjvm) : nullptr;
}

}  // namespace epitaph
