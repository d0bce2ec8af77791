#include "recording.h"

#include <fmt/ostream.h>
#include <fmt/ranges.h>

#include <cstring>
#include <sstream>

#include "handler/arch/arch.h"
#include "handler/unwind/hotspot/java_stepper.h"

namespace epitaph {
namespace {

constexpr size_t kBlock = 32;
// Only libjvm as a whole is larger, and a recording must not hold that.
constexpr size_t kLargestRead = 4096;
constexpr size_t kSampleInterval = 97;
constexpr size_t kStepsAfterCall = 16;
constexpr int kMaxSteps = 256;

std::string methods_of(const std::vector<WalkedFrame>& frames) {
  std::string text;
  for (const WalkedFrame& frame : frames) {
    if (!frame.jvm) break;
    if (frame.jvm->kind == JvmFrame::Kind::kStub) continue;
    text += fmt::format("{}{}:{} ", frame.gap || frame.found_by == FoundBy::kGuess ? "?" : "",
                        frame.jvm->function, frame.jvm->line);
  }
  return text;
}

}  // namespace

RecordedProcess::RecordedProcess(Cpu cpu, std::string maps, Memory* source, std::ostream* out)
    : cpu_(cpu),
      maps_(std::move(maps)),
      mappings_(parse_mappings(maps_)),
      source_(source),
      out_(out) {}

size_t RecordedProcess::read_some(Address address, std::span<std::byte> out) {
  if (out.size() > kLargestRead) return 0;
  const Address start(address.value() & -kBlock);
  if (const auto now = source_ ? source_->read<std::array<char, kBlock>>(start) : std::nullopt) {
    const std::string bytes(now->data(), kBlock);
    if (std::exchange(blocks_[start], bytes) != bytes) {
      fmt::print(*out_, "bytes {:x} {:02x}\n", start.value(),
                 fmt::join(std::as_bytes(std::span(bytes)), ""));
    }
  }
  const auto block = blocks_.find(start);
  if (block == blocks_.end()) return 0;
  const size_t count = std::min(out.size(), kBlock - (address - start));
  std::memcpy(out.data(), block->second.data() + (address - start), count);
  return count;
}

std::string RecordedProcess::walk(int32_t tid, const Registers& registers) {
  if (!modules_) modules_.emplace(*this);
  const Module* libjvm = modules_->find_named("libjvm.so");
  if (!libjvm) return "no libjvm";
  if (!jvm_) jvm_.emplace(cpu_, memory(), *modules_, *libjvm);
  if (!jvm_->layout.fault.empty()) return jvm_->layout.fault;

  hotspot::JavaStepper stepper(*jvm_);
  stepper.begin_thread(tid);
  Position position{registers};
  std::vector<WalkedFrame> frames;
  for (int i = 0; i < kMaxSteps && stepper.owns(position.registers.pc()); ++i) {
    if (stepper.step(position, frames)) return methods_of(frames) + "and an early end";
  }
  return methods_of(frames);
}

Recorder::Recorder(Target& target, std::ostream& out) : out_(out) {
  fmt::print(out, "cpu {}\n", arch_of(target.cpu()).name);
  std::string maps;
  for (const Mapping& mapping : target.mappings()) {
    if (!mapping.path.ends_with("/libjvm.so")) continue;
    const std::string line =
        fmt::format("{:x}-{:x} {}-{}p {:x} 00:01 1 /libjvm.so\n", mapping.range.start.value(),
                    mapping.range.end.value(), mapping.readable ? 'r' : '-',
                    mapping.executable ? 'x' : '-', mapping.offset);
    out << "map " << line;
    maps += line;
  }
  process_.emplace(target.cpu(), maps, &target.memory(), &out);
}

void Recorder::offer(int32_t tid, const Registers& registers, const WalkedStack& stack) {
  const JvmFrame* top = stack.frames.front().jvm;
  offers_since_native_ = top ? offers_since_native_ + 1 : 0;
  if (!top) return;
  bool is_new = seen_.insert(top->function + top->compiler).second;
  if (top->kind == JvmFrame::Kind::kInterpreted && offers_since_native_ <= kStepsAfterCall) {
    is_new |= seen_after_call_.insert(registers.pc()).second;
  }
  if (!is_new && ++offers_ % kSampleInterval != 0) return;
  // Another thread may have changed the code or its data since the walk that was judged.
  const std::string methods = methods_of(stack.frames);
  if (process_->walk(tid, registers) != methods) return;
  fmt::print(out_, "walk {:x} {:x}", tid, registers.pc().value());
  for (unsigned number = 0; registers.get(number); ++number) {
    fmt::print(out_, " {:x}", *registers.get(number));
  }
  fmt::print(out_, "\n{}\n", methods);
}

void replay(std::istream& recording) {
  Cpu cpu = kHostCpu;
  std::string maps;
  std::optional<RecordedProcess> process;
  size_t walks = 0;
  size_t different = 0;
  for (std::string kind, rest; recording >> kind >> std::ws && std::getline(recording, rest);) {
    std::istringstream fields(rest);
    const auto number = [&] {
      uint64_t value = 0;
      fields >> std::hex >> value;
      return value;
    };
    if (kind == "cpu") cpu = cpu_named(rest).value_or(cpu);
    if (kind == "map") maps += rest + '\n';
    if (kind == "cpu" || kind == "map") continue;
    if (!process) process.emplace(cpu, maps);
    if (kind == "bytes") {
      std::string bytes(kBlock, '\0');
      for (size_t i = 0; i < kBlock; ++i) {
        bytes[i] = static_cast<char>(
            std::stoi(rest.substr(rest.size() - 2 * (kBlock - i), 2), nullptr, 16));
      }
      process->put(Address(number()), bytes);
      continue;
    }
    const auto tid = static_cast<int32_t>(number());
    Registers registers(cpu, Address(number()), Address());
    for (unsigned i = 0; i < Registers::kCount && !fields.eof(); ++i) registers.set(i, number());
    std::string expected;
    std::getline(recording, expected);
    ++walks;
    if (const std::string found = process->walk(tid, registers); found != expected) {
      ++different;
      fmt::print("at {:#x}\n  recorded {}\n  found {}\n", registers.pc().value(), expected, found);
    }
  }
  fmt::print("{} {}\n", walks, different);
}

}  // namespace epitaph
