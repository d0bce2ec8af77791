#include "handler/unwind/native/mutexes.h"

#include <linux/futex.h>

#include <unordered_set>

#include "handler/symbols/modules.h"

namespace epitaph {
namespace {

using namespace std::string_view_literals;

// How a CPU makes the call futex(address, operation, value, timeout).
struct FutexCall {
  std::string_view instruction;
  uint64_t number;
  uint64_t restart_number;  // of the call that resumes one with a timeout
  uint8_t number_register;
  bool result_replaces_number;
  uint8_t arguments[4];
};
constexpr FutexCall kX86Call{"\x0f\x05"sv, 202, 219, 0, true, {5, 4, 1, 10}};
constexpr FutexCall kArmCall{"\x01\0\0\xd4"sv, 98, 128, 8, false, {0, 1, 2, 3}};

constexpr uint32_t kContended = 2;
constexpr uint32_t kLockPi2 = 13;
constexpr int32_t kHighestTid = 1 << 22;

// glibc's pthread_mutex_t on a 64-bit CPU. Programs embed it, so it cannot change.
struct Mutex {
  static constexpr uint32_t kType = 3;
  static constexpr uint32_t kRecursive = 1;
  static constexpr uint32_t kRobust = 16;
  static constexpr uint32_t kInherits = 32;
  static constexpr uint32_t kShared = 128;
  static constexpr uint32_t kElision = 256 | 512;

  uint32_t lock;
  uint32_t count;
  int32_t owner;
  int32_t users;
  uint32_t kind;
  uint32_t spins;
  uint64_t robust_list[2];

  // Other locks sleep in the same way, glibc's own for malloc and stdio among them. What follows
  // their futex does not pass for a mutex that is held.
  bool is_held() const {
    if (kind & ~(kType | kRobust | kInherits | kShared | kElision)) return false;
    if (owner <= 0 || owner > kHighestTid || users <= 0 || users > kHighestTid) return false;
    if (!(kind & kRobust) && (robust_list[0] || robust_list[1])) return false;
    if (kind & (kRobust | kInherits))
      return (lock & FUTEX_TID_MASK) == static_cast<uint32_t>(owner);
    // An unlock that wakes a sleeper forgets the others, so the next holder may leave a 1.
    return (lock == 1 || lock == kContended) && (count != 0) == ((kind & kType) == kRecursive);
  }
};

struct Sleep {
  Address futex;
  bool timed;
  bool shared;
};

bool has_instruction(Memory& memory, Address at, std::string_view instruction) {
  std::string found(instruction.size(), '\0');
  return memory.read_bytes(at, std::as_writable_bytes(std::span(found))) && found == instruction;
}

// The kernel leaves the pc after the call, or at it when the call is to be made again.
bool is_in(const FutexCall& call, Memory& memory, const Registers& registers) {
  const auto number = registers.get(call.number_register);
  const bool has_number = number == call.number || number == call.restart_number;
  return (has_number && has_instruction(memory, registers.pc(), call.instruction)) ||
         ((has_number || call.result_replaces_number) &&
          has_instruction(memory, registers.pc() - call.instruction.size(), call.instruction));
}

std::optional<Sleep> sleep_of(Memory& memory, const Registers& registers) {
  if (is_ppc64(registers.cpu())) return std::nullopt;
  const FutexCall& call = registers.cpu() == Cpu::kX86_64 ? kX86Call : kArmCall;
  const auto argument = [&](int index) { return registers.get(call.arguments[index]).value_or(0); };
  const auto operation = static_cast<uint32_t>(argument(1));
  const auto value = static_cast<uint32_t>(argument(2));
  const Sleep sleep{Address(argument(0)), argument(3) != 0, !(operation & FUTEX_PRIVATE_FLAG)};

  const uint32_t command = operation & FUTEX_CMD_MASK;
  const bool plain = (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) &&
                     (value == kContended || (value & FUTEX_WAITERS));
  if (!plain && command != FUTEX_LOCK_PI && command != kLockPi2) return std::nullopt;
  return is_in(call, memory, registers) ? std::optional(sleep) : std::nullopt;
}

}  // namespace

void add_mutex_waits(Memory& memory, const Modules& modules, std::span<const Thread* const> threads,
                     LockGraph& graph) {
  std::vector<LockWait> found;
  for (const Thread* thread : threads) {
    const auto sleep = thread->registers ? sleep_of(memory, *thread->registers) : std::nullopt;
    const auto mutex = sleep ? memory.read<Mutex>(sleep->futex) : std::nullopt;
    if (!mutex || !mutex->is_held()) continue;
    if (sleep->shared != static_cast<bool>(mutex->kind & (Mutex::kShared | Mutex::kRobust)))
      continue;
    // A process in another PID namespace may hold it, under a tid that is in use here too.
    const Mapping* mapping = sleep->shared ? modules.find_mapping(sleep->futex) : nullptr;
    found.push_back(
        {.tid = thread->tid,
         .kind = LockWait::Kind::kMutex,
         .address = sleep->futex,
         .owner = mapping && mapping->shared ? std::nullopt : std::optional(mutex->owner),
         .needs_owner = !sleep->timed});
  }
  if (found.empty()) return;

  std::unordered_set<int32_t> alive;
  for (const Thread* thread : threads) alive.insert(thread->tid);
  std::unordered_set<int32_t> waiting;
  for (const LockWait& wait : graph.waits) waiting.insert(wait.tid);
  for (LockWait& wait : found) {
    if (wait.owner && !alive.contains(*wait.owner)) wait.owner.reset();
    if (!waiting.contains(wait.tid)) graph.waits.push_back(std::move(wait));
  }
}

}  // namespace epitaph
