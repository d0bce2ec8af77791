#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "handler/unwind/hotspot/java_heap.h"
#include "handler/unwind/jvm_facts.h"

namespace epitaph::hotspot {

// Bits of a platform thread's status, which are JVMTI's.
struct ThreadStatus {
  static constexpr int32_t kTerminated = 0x2;
  static constexpr int32_t kRunnable = 0x4;
  static constexpr int32_t kUntimed = 0x10;
  static constexpr int32_t kTimed = 0x20;
  static constexpr int32_t kParked = 0x200;
  static constexpr int32_t kBlocked = 0x400;
};

// The VM's list of Java threads.
class JavaThreads {
 public:
  JavaThreads(Peek peek, const Layout& layout, Methods& methods, JavaHeap& heap);

  // The JavaThread structure, or null.
  Address find(int32_t tid) const;

  const std::unordered_map<int32_t, Address>& all() const { return by_tid_; }

  AddressRange stack(Address thread) const {
    const Address base = peek_.pointer(thread + layout_.thread_stack_base);
    return {base - peek_.at<uint64_t>(thread + layout_.thread_stack_size), base};
  }

  // The java.lang.Thread of the platform thread.
  Address object(Address thread) const { return heap_.root(thread + layout_.thread_object); }
  // That of the virtual thread that it carries, or else its own.
  Address current_object(Address thread) const;

  // Of a platform thread's java.lang.Thread.
  std::optional<int32_t> status(Address object);
  // Fetches what status() reads, for all threads at once.
  void prefetch_objects();

  std::optional<JavaThreadFacts> facts(int32_t tid);

  // Every JavaThread structure.
  std::vector<Address> list() const;

 private:
  void read_list();
  int32_t joined_by(Address thread);
  void prefetch(const std::vector<Address>& starts, uint64_t from, uint64_t to) const;
  std::vector<Address> objects() const;
  void prefetch_names();

  Peek peek_;
  const Layout& layout_;
  Methods& methods_;
  JavaHeap& heap_;
  std::unordered_map<int32_t, Address> by_tid_;
  bool names_fetched_ = false;
};

}  // namespace epitaph::hotspot
