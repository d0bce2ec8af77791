// Walks the JVM in the core that FUZZ_CORE names, with the input as a list of changes to the words
// that a walk reads and to where its threads stand. Some inputs walk the heap instead of a thread.
#include <fcntl.h>

#include <algorithm>
#include <map>
#include <set>

#include "epitaph/v1/report.pb.h"
#include "handler/core/core_file.h"
#include "handler/symbols/modules.h"
#include "handler/unwind/unwinder.h"

namespace epitaph {
namespace {

constexpr uint64_t kWord = 8;
constexpr size_t kRecordedBytes = 64;

// Gives zeros once it is used up.
struct Input {
  std::span<const uint8_t> bytes;

  template <typename T>
  T take() {
    T value = 0;
    const size_t count = std::min(sizeof value, bytes.size());
    std::copy_n(bytes.begin(), count, reinterpret_cast<uint8_t*>(&value));
    bytes = bytes.subspan(count);
    return value;
  }
  bool flip() { return take<uint8_t>() & 1; }
  auto pick(const auto& values) { return values[take<uint16_t>() % values.size()]; }
};

class DamagedMemory final : public Memory {
 public:
  explicit DamagedMemory(Memory& intact) : intact_(intact) {}

  size_t read_some(Address address, std::span<std::byte> out) override {
    const size_t count = intact_.read_some(address, out);
    const Address first(address.value() & -kWord);
    if (recording && count != 0) words_read.insert(first);
    // Bulk reads are of classes, regions and objects, whose first words say most.
    for (uint64_t at = kWord; recording && at < std::min(count, kRecordedBytes); at += kWord) {
      words_read.insert(first + at);
    }
    for (auto word = changes.lower_bound(first);
         word != changes.end() && word->first < address + count; ++word) {
      for (size_t i = 0; i < kWord; ++i) {
        const uint64_t place = word->first + i - address;
        if (place < count) out[place] = static_cast<std::byte>(word->second >> 8 * i);
      }
    }
    return count;
  }

  bool recording = false;
  std::set<Address> words_read;
  std::map<Address, uint64_t> changes;

 private:
  Memory& intact_;
};

std::unique_ptr<Target> open_core() {
  const char* path = std::getenv("FUZZ_CORE");
  auto dump = read_core(UniqueFd(open(path ? path : "", O_RDONLY)), "FUZZ_CORE");
  auto target = dump ? open_dump(*std::move(dump), {}) : dump.error();
  if (target) return *std::move(target);
  fmt::print(stderr, "{}\n", target.error().message);
  std::exit(2);
}

class Subject {
 public:
  Subject() {
    memory_.recording = true;
    Unwinder first(target_->cpu(), memory_, modules_);
    table_words_.assign(memory_.words_read.begin(), memory_.words_read.end());
    memory_.words_read.clear();
    for (const Thread& thread : target_->threads()) {
      walk(first, thread, *thread.registers);
      for (const WalkedFrame& frame : stack_.frames) {
        if (frame.jvm) code_.push_back(frame.pc);
      }
    }
    read_locks(first);
    words_.assign(memory_.words_read.begin(), memory_.words_read.end());
    memory_.words_read.clear();
    v1::Report report;
    first.describe_heap(report, Deadline::after(std::chrono::minutes(1)));
    heap_words_.assign(memory_.words_read.begin(), memory_.words_read.end());
    memory_.recording = false;
  }

  void run(Input input) {
    const auto mode = input.take<uint8_t>();
    const bool damage_tables = mode >= 0xfe;
    const bool heap = mode % 8 == 6 && !heap_words_.empty();
    const std::vector<Address>& words = heap ? heap_words_ : words_;
    const Thread thread = input.pick(target_->threads());
    Registers registers = *thread.registers;
    if (input.flip()) {
      registers.set_pc(input.pick(code_) + input.take<int16_t>());
      for (const unsigned number :
           {Registers::sp_number(registers.cpu()), Registers::fp_number(registers.cpu())}) {
        registers.set(number, (thread.registers->sp() + input.take<uint8_t>() * kWord).value());
      }
    }
    memory_.changes.clear();
    while (!input.bytes.empty()) {
      const Address word = input.pick(damage_tables ? table_words_ : words);
      const Address source = input.flip() ? word : input.pick(words);
      const int64_t noise = input.flip() ? input.take<int8_t>() : input.take<int64_t>();
      memory_.changes[word] = memory_.read<uint64_t>(source).value_or(0) + noise;
    }

    std::optional<Unwinder> misled;
    if (damage_tables) misled.emplace(target_->cpu(), memory_, modules_);
    Unwinder& unwinder = misled ? *misled : unwinder_;
    unwinder.target_has_run();
    v1::Report report;
    unwinder.describe_process(report);
    if (!heap) read_locks(unwinder);
    if (!heap) return walk(unwinder, thread, registers);
    // A near deadline leaves part of even a small heap to the sample.
    unwinder.describe_heap(report, Deadline::after(std::chrono::milliseconds(mode)));
  }

 private:
  void read_locks(Unwinder& unwinder) {
    std::vector<const Thread*> threads;
    for (const Thread& thread : target_->threads()) threads.push_back(&thread);
    const LockGraph graph =
        unwinder.read_locks(threads, {Deadline::after(std::chrono::milliseconds(200))});
    for (const LockWait& wait : graph.waits) {
      if (wait.owner && *wait.owner < 0) unwinder.walk_unmounted(*wait.owner, stack_);
    }
  }

  void walk(Unwinder& unwinder, const Thread& thread, const Registers& registers) {
    unwinder.walk(thread.tid, registers, true, Deadline::after(std::chrono::milliseconds(200)),
                  stack_);
    v1::Thread described;
    described.set_tid(thread.tid);
    unwinder.describe_thread(described);
  }

  std::unique_ptr<Target> target_ = open_core();
  Modules modules_{*target_};
  DamagedMemory memory_{target_->memory()};
  Unwinder unwinder_{target_->cpu(), memory_, modules_};
  WalkedStack stack_;
  std::vector<Address> table_words_;
  std::vector<Address> words_;
  std::vector<Address> heap_words_;
  std::vector<Address> code_;
};

}  // namespace
}  // namespace epitaph

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static epitaph::Subject subject;
  subject.run({{data, size}});
  return 0;
}
