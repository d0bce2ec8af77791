#include "handler/unwind/hotspot/vm_operation.h"

#include <map>

namespace epitaph::hotspot {
namespace {

// The frames that print the message have buffers of 2,000 bytes.
constexpr uint64_t kStackBytes = 16 << 10;
constexpr uint64_t kOperationWords = 8;

bool is_operation_of(const StoppedJvm& vm, Address operation, Address thread,
                     std::string_view message) {
  bool names_thread = false;
  for (uint64_t word = 1; word < kOperationWords; ++word) {
    const Address field = operation + word * kWord;
    // JDK 8's points at a VMError, whose second word is the message.
    const Address holder = vm.layout.major == 8 ? vm.peek.pointer(field) + kWord : field;
    const std::string text = names_thread ? vm.peek.text(holder) : "";
    if (!text.empty() && message.ends_with(": " + text)) return true;
    names_thread |= vm.peek.pointer(field) == thread;
  }
  return false;
}

}  // namespace

// HotSpot does not export its current operation. That lies on the stack of the thread that asked
// for it, and holds that thread and then the message. The VM's thread has a pointer to it.
std::optional<int32_t> thread_out_of_memory(const StoppedJvm& vm, const Registers& registers,
                                            std::string_view message) {
  std::map<Address, int32_t> by_stack_end;
  for (const auto& [tid, thread] : vm.threads.all())
    by_stack_end[vm.threads.stack(thread).end] = tid;
  std::vector<Address> candidates;
  candidates.reserve(Registers::kCount + kStackBytes / kWord);
  for (unsigned number = 0; number < Registers::kCount; ++number) {
    candidates.emplace_back(registers.get(number).value_or(0));
  }
  for (uint64_t offset = 0; offset < kStackBytes; offset += kWord) {
    candidates.push_back(vm.peek.pointer(registers.sp() + offset));
  }
  for (const Address candidate : candidates) {
    const auto above = by_stack_end.upper_bound(candidate);
    if (above == by_stack_end.end()) continue;
    const Address thread = vm.threads.find(above->second);
    if (vm.threads.stack(thread).contains(candidate) &&
        is_operation_of(vm, candidate, thread, message)) {
      return above->second;
    }
  }
  return std::nullopt;
}

}  // namespace epitaph::hotspot
