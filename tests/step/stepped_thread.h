#pragma once

#include <array>
#include <deque>
#include <memory>
#include <unordered_map>

#include "handler/target/target.h"
#include "schema/base/result.h"

namespace epitaph {

// One thread of an x86-64 process, run an instruction at a time while the others run freely.
class SteppedThread final : public Target, private Memory {
 public:
  static Result<std::unique_ptr<SteppedThread>> seize(pid_t tid);

  // Runs one instruction, or enters a signal handler. False when the thread is gone.
  bool step();
  // Runs freely up to `pc`.
  bool run_to(Address pc);
  Registers registers() const;

  Cpu cpu() const override { return Cpu::kX86_64; }
  Memory& memory() override { return *this; }
  std::span<const Mapping> mappings() override { return mappings_; }
  std::span<const Thread> threads() const override { return {}; }
  ProcessFacts facts() override { return {}; }
  std::vector<Lack> lacks() const override { return {}; }
  UniqueFd open_file(const Mapping& mapping, std::string_view build_id) override;

 private:
  static constexpr size_t kBlock = 1024;

  SteppedThread(pid_t tid, std::string maps);
  bool resume(int request);
  size_t read_some(Address address, std::span<std::byte> out) override;

  pid_t tid_;
  std::string maps_;
  std::vector<Mapping> mappings_;
  std::unordered_map<Address, std::array<std::byte, kBlock>> blocks_;
};

}  // namespace epitaph
