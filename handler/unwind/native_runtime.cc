#include "handler/unwind/native/native_stepper.h"
#include "handler/unwind/runtime.h"

namespace epitaph {
namespace {

class NativeRuntime final : public Runtime {
 public:
  explicit NativeRuntime(std::unique_ptr<NativeStepper> stepper) : stepper_(std::move(stepper)) {}

  bool owns(const Position&) override { return true; }
  std::optional<Stop> step(Position& position, std::vector<WalkedFrame>& frames) override {
    return stepper_->step(position, frames);
  }
  void target_has_run() override { stepper_->target_has_run(); }

 private:
  std::unique_ptr<NativeStepper> stepper_;
};

}  // namespace

std::unique_ptr<Runtime> detect_native(Cpu cpu, Memory& memory, Modules& modules) {
  return std::make_unique<NativeRuntime>(make_native_stepper(cpu, memory, modules));
}

}  // namespace epitaph
