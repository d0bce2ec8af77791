#pragma once

#include <array>
#include <memory>
#include <unordered_map>

#include "handler/target/target.h"
#include "schema/base/result.h"

namespace epitaph {

// One thread of a process, run an instruction at a time while the others run freely.
class SteppedThread : public Target, private Memory {
 public:
  // Stops thread `tid`.
  Result<> attach(pid_t tid);

  // Runs one instruction, or enters a signal handler. False when the thread is gone.
  virtual bool step() = 0;
  // Runs freely up to `pc`.
  virtual bool run_to(Address pc) = 0;
  virtual Registers registers() = 0;
  // Whether step() would get nowhere in code that other threads run too.
  virtual bool at_reservation() { return false; }

  Memory& memory() override { return *this; }
  std::span<const Mapping> mappings() override { return mappings_; }
  std::span<const Thread> threads() const override { return {}; }
  ProcessFacts facts() override { return {}; }
  std::vector<Lack> lacks() const override { return {}; }
  UniqueFd open_file(const Mapping& mapping, std::string_view build_id) override;

 protected:
  virtual Result<> stop() = 0;
  void forget_memory() { blocks_.clear(); }
  pid_t tid() const { return tid_; }

 private:
  static constexpr size_t kBlock = 1024;

  size_t read_some(Address address, std::span<std::byte> out) override;

  pid_t tid_ = 0;
  std::string maps_;
  std::vector<Mapping> mappings_;
  std::unordered_map<Address, std::array<std::byte, kBlock>> blocks_;
};

// A thread of this machine, which is an x86-64.
std::unique_ptr<SteppedThread> traced_thread();

// A thread in qemu-user, whose gdb stub listens at `socket`. The program runs from here on, and
// this returns once it has written to `output`.
Result<std::unique_ptr<SteppedThread>> emulated_thread(Cpu cpu, const char* socket, int output);

}  // namespace epitaph
