// Walks of a JVM's generated code, kept with the bytes that they read, so that they replay on any
// host without the JVM. A recording is lines of text, with numbers in hexadecimal:
//
//   cpu NAME
//   map LINE                   one of libjvm's lines in /proc/PID/maps
//   bytes ADDRESS BYTES        holds from here on
//   walk TID PC REGISTER...    the next line lists the methods that it has to find
#pragma once

#include <iosfwd>
#include <map>
#include <set>

#include "handler/symbols/modules.h"
#include "handler/unwind/frame.h"
#include "handler/unwind/hotspot/jvm.h"

namespace epitaph {

// As much of a process as a recording holds.
class RecordedProcess final : public Target, private Memory {
 public:
  // While recording, what is not yet known comes from `source` and is written to `out`.
  RecordedProcess(Cpu cpu, std::string maps, Memory* source = nullptr, std::ostream* out = nullptr);

  void put(Address address, std::string bytes) { blocks_[address] = std::move(bytes); }

  // The methods from `registers` up to the first native frame, and whether any was guessed.
  std::string walk(int32_t tid, const Registers& registers);

  Cpu cpu() const override { return cpu_; }
  Memory& memory() override { return *this; }
  std::span<const Mapping> mappings() override { return mappings_; }
  std::span<const Thread> threads() const override { return {}; }
  ProcessFacts facts() override { return {}; }
  std::vector<Lack> lacks() const override { return {}; }
  UniqueFd open_file(const Mapping&, std::string_view) override { return {}; }

 private:
  size_t read_some(Address address, std::span<std::byte> out) override;

  Cpu cpu_;
  std::string maps_;
  std::vector<Mapping> mappings_;
  Memory* source_;
  std::ostream* out_;
  std::map<Address, std::string> blocks_;
  std::optional<Modules> modules_;
  std::optional<hotspot::Jvm> jvm_;
};

// Keeps a sample of the walks of a live target: the first in each piece of code, and every so often
// another. It also keeps each of the interpreter's instructions just after a call into the VM,
// whose result rules out some of the paths that a walk may follow from there.
class Recorder {
 public:
  Recorder(Target& target, std::ostream& out);

  // `stack` is known to be right and whole.
  void offer(int32_t tid, const Registers& registers, const WalkedStack& stack);

 private:
  std::ostream& out_;
  std::optional<RecordedProcess> process_;
  std::set<std::string> seen_;
  std::set<Address> seen_after_call_;
  size_t offers_ = 0;
  size_t offers_since_native_ = 0;
};

// Prints each walk that comes out differently, and then "WALKS DIFFERENT".
void replay(std::istream& recording);

}  // namespace epitaph
