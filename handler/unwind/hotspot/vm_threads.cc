#include "handler/unwind/hotspot/vm_threads.h"

#include <array>

#include "handler/symbols/modules.h"

namespace epitaph::hotspot {
namespace {

// Of the top of a stack, where the C library keeps a thread's descriptor and its own variables.
constexpr size_t kDescriptorWords = 1024;
constexpr size_t kMaxName = 128;

// The VM does not export its list of these threads. But the descriptor holds the function that the
// thread started in and then its argument, which is the VM's Thread structure.
Address thread_structure(const Jvm& jvm, int32_t tid, Address sp) {
  const Mapping* stack = jvm.modules.find_mapping(sp);
  std::array<Address, kDescriptorWords> words;
  if (!stack || !jvm.peek.memory().read_bytes(stack->range.end - sizeof words,
                                              std::as_writable_bytes(std::span(words)))) {
    return {};
  }
  for (size_t i = words.size() - 1; i > 0; --i) {
    if (!jvm.libjvm.range.contains(words[i - 1])) continue;
    const Address os_thread = jvm.peek.pointer(words[i] + jvm.layout.thread_os);
    if (jvm.peek.at<int32_t>(os_thread + jvm.layout.os_thread_id) == tid) return words[i];
  }
  return {};
}

}  // namespace

std::vector<std::string> vm_thread_names(const Jvm& jvm, int32_t tid, Address sp) {
  const Address thread = thread_structure(jvm, tid, sp);
  if (!thread) return {};
  // Only a vtable says whether the structure has a name. The watcher has its own in code.
  return {jvm.peek.text(thread + jvm.layout.vm_thread_name, kMaxName), "VM Periodic Task Thread"};
}

}  // namespace epitaph::hotspot
