#include "handler/unwind/hotspot/classes.h"

namespace epitaph::hotspot {
namespace {

constexpr int kMaxDepth = 64;
constexpr size_t kMaxClasses = size_t{1} << 21;
constexpr size_t kClassesPerClockRead = 256;

}  // namespace

// The tree of subclasses is the one list of classes that every JDK exports.
bool for_each_class(const StoppedJvm& vm, Deadline deadline,
                    const std::function<void(Address klass)>& visit) {
  const uint64_t first_child = vm.jvm.tables["Klass::_subklass"];
  const uint64_t next_sibling = vm.jvm.tables["Klass::_next_sibling"];
  std::vector<Address> pending;
  if (const Address object = vm.peek.pointer(vm.layout.object_class)) pending.push_back(object);
  for (size_t count = 1; !pending.empty(); ++count) {
    if (count > kMaxClasses || (count % kClassesPerClockRead == 0 && deadline.passed()))
      return false;
    const Address klass = pending.back();
    pending.pop_back();
    if (const Address sibling = vm.peek.pointer(klass + next_sibling)) pending.push_back(sibling);
    const auto shape = vm.peek.at<int32_t>(klass + vm.layout.class_layout);
    // In a running JVM, the newest class may lie in memory that was not there a moment ago.
    if (shape == 0) return false;
    if (shape < 0) continue;
    if (const Address child = vm.peek.pointer(klass + first_child)) pending.push_back(child);
    visit(klass);
  }
  return true;
}

}  // namespace epitaph::hotspot
