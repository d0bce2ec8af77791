#include "handler/unwind/native/mutexes.h"
#include "handler/unwind/native/native_stepper.h"
#include "handler/unwind/runtime.h"

namespace epitaph {
namespace {

class NativeRuntime final : public Runtime {
 public:
  NativeRuntime(Cpu cpu, Memory& memory, Modules& modules)
      : memory_(memory), modules_(modules), stepper_(make_native_stepper(cpu, memory, modules)) {}

  bool owns(const Position&) override { return true; }
  std::optional<Stop> step(Position& position, std::vector<WalkedFrame>& frames) override {
    return stepper_->step(position, frames);
  }
  void add_waits(std::span<const Thread* const> threads, const LockLimits&,
                 LockGraph& graph) override {
    add_mutex_waits(memory_, modules_, threads, graph);
  }
  void target_has_run() override { stepper_->target_has_run(); }

 private:
  Memory& memory_;
  const Modules& modules_;
  std::unique_ptr<NativeStepper> stepper_;
};

}  // namespace

std::unique_ptr<Runtime> detect_native(Cpu cpu, Memory& memory, Modules& modules) {
  return std::make_unique<NativeRuntime>(cpu, memory, modules);
}

}  // namespace epitaph
