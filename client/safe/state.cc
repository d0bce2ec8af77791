#include "client/safe/state.h"

#include <time.h>

#include "client/safe/state_memory.h"
#include "client/safe/text.h"
#include "client/safe/thread_state.h"

namespace epitaph::client {
namespace {

using handoff::State;

// A key's hash claims its slot, so that threads which bring the same new key agree at once.
uint64_t key_hashes[handoff::kAnnotations];

void raise_to(uint32_t& count, uint32_t least) {
  for (uint32_t now = load(count); now < least && !compare_and_swap(count, now, least);)
    now = load(count);
}

pid_t cached_tid() {
  if (this_thread.tid == 0) this_thread.tid = current_tid();
  return this_thread.tid;
}

// A token is a slot's index and its version while in use, so one that is stale frees nothing.
template <typename Slot, uint32_t N>
Slot* take_slot(Slot (&slots)[N], uint32_t& count, uint32_t hint) {
  const auto take = [&](uint32_t n) {
    const uint32_t version = load(slots[n].version);
    return version % 4 == 0 && compare_and_swap(slots[n].version, version, version + 1);
  };
  if (hint < load(count) && take(hint)) return &slots[hint];
  for (uint32_t n = 0; n < N; ++n) {
    if (!take(n)) continue;
    raise_to(count, n + 1);
    return &slots[n];
  }
  raise_to(count, N + 1);
  return nullptr;
}

template <typename Slot>
epitaph_token publish(Slot* slots, Slot& slot) {
  const uint32_t version = slot.version + 1;
  store(slot.version, version);
  return static_cast<uint64_t>(&slot - slots) << 32 | version;
}

template <typename Slot, uint32_t N>
void give_back(Slot (&slots)[N], epitaph_token token) {
  const auto version = static_cast<uint32_t>(token);
  if (version % 4 == 2) compare_and_swap(slots[(token >> 32) % N].version, version, version + 2);
}

}  // namespace

epitaph_annotation* find_annotation(const char* key, size_t size) {
  State* shared = state();
  if (shared == nullptr || size == 0) return nullptr;
  const uint64_t hash = hash_of(key, size);
  for (uint32_t n = 0; n < handoff::kAnnotations; ++n) {
    if (load(key_hashes[n]) == 0) compare_and_swap(key_hashes[n], 0, hash);
    if (load(key_hashes[n]) != hash) continue;
    handoff::Annotation& slot = shared->annotations[n];
    if (load(slot.key.size) == 0) set_text(slot.key, key, size);
    raise_to(shared->annotation_count, n + 1);
    return reinterpret_cast<epitaph_annotation*>(&slot);
  }
  raise_to(shared->annotation_count, handoff::kAnnotations + 1);
  return nullptr;
}

void set_annotation(epitaph_annotation* annotation, const char* value, size_t size) {
  if (annotation == nullptr || state() == nullptr) return;
  auto& slot = *reinterpret_cast<handoff::Annotation*>(annotation);
  // Another writer is at work: its value comes after this one.
  const uint32_t version = load(slot.version);
  if (version % 2 != 0 || !compare_and_swap(slot.version, version, version + 1)) return;
  auto& text = slot.values[(version / 2 + 1) % 2];
  if (value == nullptr) {
    text.size = handoff::Annotation::kUnset;
  } else {
    set_text(text, value, size);
  }
  // Version 0 means that there has never been a value.
  store(slot.version, version + 2 != 0 ? version + 2 : 4);
}

epitaph_token push_annotation(const char* key, size_t key_size, const char* value, size_t size,
                              bool on_thread) {
  State* shared = state();
  if (shared == nullptr || key_size == 0) return 0;
  auto* slot = take_slot(shared->scoped, shared->scoped_count, this_thread.scoped_hint);
  if (slot == nullptr) return 0;
  this_thread.scoped_hint = (slot - shared->scoped + 1) % handoff::kScopedAnnotations;
  slot->tid = on_thread ? cached_tid() : 0;
  // A virtual thread moves between threads, so it cannot use the count of one.
  static uint32_t process_order;
  slot->order = on_thread ? ++this_thread.scoped_order : count_one(process_order);
  set_text(slot->key, key, key_size);
  set_text(slot->value, value, size);
  return publish(shared->scoped, *slot);
}

void pop_annotation(epitaph_token token) {
  if (token == 0) return;
  give_back(mapped_state->scoped, token);
  this_thread.scoped_hint = (token >> 32) % handoff::kScopedAnnotations;
}

void add_breadcrumb(const char* text, size_t size) {
  State* shared = state();
  if (shared == nullptr) return;
  timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  // A slot that a writer of an earlier lap still holds is passed over.
  for (uint32_t attempt = 0; attempt < handoff::kBreadcrumbs; ++attempt) {
    const uint64_t number = count_one(shared->breadcrumb_count) + 1;
    handoff::Breadcrumb& slot = shared->breadcrumbs[number % handoff::kBreadcrumbs];
    const uint64_t stamp = load(slot.stamp);
    if (stamp % 2 != 0 || stamp > 2 * number ||
        !compare_and_swap(slot.stamp, stamp, 2 * number - 1))
      continue;
    slot.time_ns = now.tv_sec * 1'000'000'000 + now.tv_nsec;
    slot.tid = cached_tid();
    set_text(slot.text, text, size);
    store(slot.stamp, 2 * number);
    return;
  }
}

epitaph_token add_range(const char* name, size_t name_size, const void* address, size_t size) {
  State* shared = state();
  auto* slot = shared != nullptr ? take_slot(shared->ranges, shared->range_count, 0) : nullptr;
  if (slot == nullptr) return 0;
  set_text(slot->name, name, name_size);
  slot->address = reinterpret_cast<uintptr_t>(address);
  slot->size = size;
  return publish(shared->ranges, *slot);
}

void remove_range(epitaph_token token) {
  if (token != 0) give_back(mapped_state->ranges, token);
}

}  // namespace epitaph::client
