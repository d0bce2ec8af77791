#include "client/safe/state_memory.h"

#include <string.h>
#include <sys/mman.h>

#include "client/safe/descriptors.h"
#include "client/safe/service.h"
#include "client/safe/thread_state.h"

namespace epitaph::client {
namespace {

using handoff::State;

constexpr int kOtherThreadMs = 100;

HeldFd memfd;

State* map_state(int fd = -1) { return reinterpret_cast<State*>(map_memory(sizeof(State), fd)); }

// Minus an errno value if there can be none of that size.
int create_state_file() {
  ScopedFd fd(create_memfd(sizeof(State)));
  return has_size(fd.get(), sizeof(State)) ? fd.release() : -EFBIG;
}

// The tables that hold the application's state. Each slot starts with its version or stamp, whose
// low bit is set while it is written.
struct Table {
  uint32_t offset;
  uint16_t count_offset;
  uint16_t slot_size;
  uint32_t slots;

  uint32_t used_in(const State& state) const {
    const uint32_t count = load(
        *reinterpret_cast<const uint32_t*>(reinterpret_cast<const char*>(&state) + count_offset));
    // Breadcrumbs are numbered from 1.
    return count == 0 ? 0 : at_most(count, slots - 1) + 1;
  }
};
constexpr Table kTables[] = {{offsetof(State, annotations), offsetof(State, annotation_count),
                              sizeof(handoff::Annotation), handoff::kAnnotations},
                             {offsetof(State, breadcrumbs), offsetof(State, breadcrumb_count),
                              sizeof(handoff::Breadcrumb), handoff::kBreadcrumbs},
                             {offsetof(State, ranges), offsetof(State, range_count),
                              sizeof(handoff::Range), handoff::kRanges},
                             {offsetof(State, scoped), offsetof(State, scoped_count),
                              sizeof(handoff::ScopedAnnotation), handoff::kScopedAnnotations}};

bool write_part(long fd, const State& from, long offset, long size) {
  return size == 0 ||
         sys(SYS_pwrite64, fd, reinterpret_cast<const char*>(&from) + offset, size, offset) == size;
}

bool write_used_parts(long fd, const State& from) {
  for (const Table& table : kTables) {
    if (!write_part(fd, from, table.offset, long{table.slot_size} * table.used_in(from)))
      return false;
  }
  return write_part(fd, from, 0, offsetof(State, annotations));
}

// Other threads go on writing, and the child has none of them to finish what they began.
void copy_slot(uint32_t* to, const uint32_t* from, const Table& table) {
  for (int attempts = 1000; attempts > 0; --attempts) {
    const uint32_t version = load(*from);
    memcpy(to, from, table.slot_size);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    if (load(*from) != version) continue;
    // Only an annotation has a whole value while it is written.
    if (version % 2 != 0 && &table != kTables) break;
    *to = version & ~1U;
    return;
  }
  memset(to, 0, sizeof(uint64_t));
}

}  // namespace

State* mapped_state;
bool state_is_claimed;

State* claim_state() {
  const KeepErrno keep_errno;
  const BlockSignals blocked;
  if (!compare_and_swap(state_is_claimed, false, true)) {
    for (int ms = 0; load(mapped_state) == nullptr && ms < kOtherThreadMs; ++ms) sleep_ms(1);
    return load(mapped_state);
  }
  const bool for_handler = started && !sandboxed;
  if (mapped_state == nullptr) {
    // Shared from the first, since a move could lose what other threads write meanwhile.
    if (const int fd = for_handler ? create_state_file() : -1; fd >= 0) memfd.hold(fd);
    store(mapped_state, map_state(memfd.get()));
  }
  if (mapped_state == nullptr) store(state_is_claimed, false);
  if (mapped_state != nullptr && for_handler) become_service();
  return mapped_state;
}

int share_state() {
  State* place = load(mapped_state);
  if (const int held = memfd.get(); held >= 0 || place == nullptr) return held;
  ScopedFd fd(create_state_file());
  if (fd.get() < 0 || !write_used_parts(fd.get(), *place) ||
      map_memory_at(place, sizeof(State), fd.get()) == nullptr) {
    return -1;
  }
  memfd.hold(fd.release());
  return memfd.get();
}

void move_state_file_from(int fd) { memfd.move_from(fd); }

void copy_state_for_child() {
  const State* from = load(mapped_state);
  if (from == nullptr) return;
  State* to = nullptr;
  for (const Table& table : kTables) {
    const uint32_t used = table.used_in(*from);
    if (used == 0) continue;
    if (to == nullptr) {
      to = map_state();
      if (to == nullptr) break;
      // First, so that the counts cover no slot that is not copied.
      memcpy(to, from, offsetof(State, annotations));
    }
    for (size_t n = 0; n < used; ++n) {
      const size_t word = (table.offset + n * table.slot_size) / sizeof(uint32_t);
      copy_slot(reinterpret_cast<uint32_t*>(to) + word,
                reinterpret_cast<const uint32_t*>(from) + word, table);
    }
  }
  this_thread.state_for_child = to;
}

void drop_state_for_child() {
  if (this_thread.state_for_child == nullptr) return;
  sys(SYS_munmap, this_thread.state_for_child, sizeof(State));
  this_thread.state_for_child = nullptr;
}

void take_state_in_child(pid_t parent_tid) {
  State* own = mapped_state;
  if (own == nullptr) return;
  memfd.close();
  state_is_claimed = false;
  this_thread.tid = current_tid();
  void* copy = this_thread.state_for_child;
  this_thread.state_for_child = nullptr;
  if (copy == nullptr ||
      sys(SYS_mremap, copy, sizeof(State), sizeof(State), MREMAP_MAYMOVE | MREMAP_FIXED, own) < 0) {
    map_memory_at(own, sizeof(State));
    return;
  }
  for (uint32_t n = 0; n < at_most(own->scoped_count, handoff::kScopedAnnotations); ++n) {
    handoff::ScopedAnnotation& slot = own->scoped[n];
    if (slot.tid != parent_tid) slot.version = 0;
    slot.tid = this_thread.tid;
  }
}

}  // namespace epitaph::client
