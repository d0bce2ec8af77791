#include "client/setup/free_record.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "client/safe/service.h"
#include "client/safe/thread_state.h"
#include "client/safe/vm.h"

// Calls epitaph_copy_stack_from, as cpu.h says.
extern "C" [[gnu::visibility("hidden")]] void epitaph_copy_stack(void* detail, long tid);

namespace epitaph::client {
namespace {

using handoff::FreeDetail;
using handoff::MemoryCall;
using handoff::MemoryEvent;

// A small program may want to lock all its memory, under a limit of 8 MB.
constexpr uint32_t kDetailsInJvm = 256;
constexpr uint32_t kDetailsElsewhere = 64;

// Each of the first two is several hundred times what the work takes.
constexpr int64_t kStackEveryNs = 1'000'000;
constexpr int64_t kPathEveryNs = 10'000'000;
constexpr int64_t kNameEveryNs = 1'000'000;
// A thread can save up for so long.
constexpr int64_t kBurstNs = 40'000'000'000;

constexpr uintptr_t kSmallestPage = 4096;
constexpr uintptr_t kDeepestStack = 2 << 20;

// What the log knows of the memory that is about to go.
struct Origin {
  bool may_be_file;
  bool is_new;  // nothing has been mapped or freed since it was
};

// A small file that is mapped, parsed and unmapped reaches no other thread. Such frees leave half
// of the savings to the rest.
bool can_afford(int64_t& paid_until, int64_t now, int64_t price, Origin origin) {
  // The clock may have been set back.
  if (paid_until < now || paid_until > now + 2 * kBurstNs) paid_until = now;
  if (paid_until - now > (origin.is_new ? kBurstNs / 2 : kBurstNs)) return false;
  paid_until += price;
  return true;
}

// Without a system call: a thread's clock is named after it.
pid_t own_tid() {
  clockid_t clock = 0;
  return pthread_getcpuclockid(pthread_self(), &clock) == 0 ? ~(clock >> 3) : 0;
}

// The end of the thread's own stack if `sp` is in it, and otherwise 0: a coroutine's stack has no
// known end, and what follows it may go at any time. libc keeps a thread's record at the end of its
// stack, and the kernel the auxiliary vector at the end of the first. A guard lies below each.
uintptr_t stack_end_above(uintptr_t sp, pid_t tid) {
  uintptr_t& end = this_thread.stack_end;
  uintptr_t& floor = this_thread.stack_floor;
  if (end == 0 && may_ask_kernel()) {
    floor = tid == current_pid() ? getauxval(AT_RANDOM) : (uintptr_t)pthread_self();
    end = floor;
  }
  if (end - sp > kDeepestStack) return 0;
  while (sp < floor) {
    const uintptr_t page = (floor - 1) & -kSmallestPage;
    if (!may_ask_kernel() || !is_readable(reinterpret_cast<void*>(page))) return 0;
    floor = page;
  }
  return end;
}

// A sanitizer's memcpy would object to the gaps that it leaves between variables.
template <uint32_t N>
void copy_bytes(handoff::Text<N>& text, uintptr_t start, size_t size) {
  using Block [[gnu::vector_size(16), gnu::aligned(1), gnu::may_alias]] = char;
  const auto* from = reinterpret_cast<const char*>(start);
  const size_t total = text.size = at_most(size, N);
  size_t at = 0;
  for (; at + sizeof(Block) <= total; at += sizeof(Block)) {
    *reinterpret_cast<Block*>(text.bytes + at) =
        *reinterpret_cast<const volatile Block*>(from + at);
  }
  for (; at < total; ++at) text.bytes[at] = static_cast<const volatile char*>(from)[at];
}

char* put_hex(char* out, uintptr_t value) {
  for (int shift = (63 - __builtin_clzll(value | 1)) / 4 * 4; shift >= 0; shift -= 4) {
    *out++ = "0123456789abcdef"[value >> shift & 15];
  }
  return out;
}

// The kernel answers if the range is one whole mapping of a file.
void find_path(Span range, FreeDetail& detail) {
  constexpr char kDirectory[] = "/proc/self/map_files/";
  char link[sizeof kDirectory + 2 * sizeof "0123456789abcdef"];
  __builtin_memcpy(link, kDirectory, sizeof kDirectory);
  char* dash = put_hex(link + sizeof kDirectory - 1, range.start);
  *dash = '-';
  *put_hex(dash + 1, range.end) = '\0';
  const long size =
      sys(SYS_readlinkat, AT_FDCWD, link, detail.path.bytes, sizeof detail.path.bytes);
  detail.path.size = size > 0 ? size : 0;
}

// They are mapped before the first free, and so never in the hole that it leaves.
FreeDetail* all_details() {
  if (load(free_log.details) == 0 && may_ask_kernel()) {
    compare_and_swap(free_log.detail_count, 0, vm_present() ? kDetailsInJvm : kDetailsElsewhere);
    const size_t size = load(free_log.detail_count) * sizeof(FreeDetail);
    char* mapped = map_memory(size);
    if (mapped != nullptr && !compare_and_swap(free_log.details, 0, address_of(mapped))) {
      sys(SYS_munmap, mapped, size);
    }
  }
  return reinterpret_cast<FreeDetail*>(load(free_log.details));
}

// The one of an earlier free of the same range, if that still has it, or else the next in turn.
FreeDetail* take_detail(MemoryEvent& event) {
  FreeDetail* const details = all_details();
  if (details == nullptr) return nullptr;
  if (event.detail != 0) {
    FreeDetail& own = details[event.detail - 1];
    if (compare_and_swap(own.order, event.replaced, MemoryEvent::kBusy)) return &own;
  }
  const uint32_t index = count_one(free_log.details_taken) % free_log.detail_count;
  if (__atomic_exchange_n(&details[index].order, MemoryEvent::kBusy, __ATOMIC_ACQUIRE) ==
      MemoryEvent::kBusy) {
    return nullptr;
  }
  event.detail = index + 1;
  return details + index;
}

// A free without a detail keeps the claim of the one that it replaces, for the next.
void pass_on_detail(const MemoryEvent& event, uint64_t order) {
  if (event.detail == 0) return;
  compare_and_swap(all_details()[event.detail - 1].order, event.replaced, order);
}

void describe(const Freed& freed, const MemoryEvent& event, Origin origin, FreeDetail& detail) {
  if (may_ask_kernel() && event.time_ns / kNameEveryNs != this_thread.named_at / kNameEveryNs) {
    sys(SYS_prctl, PR_GET_NAME, this_thread.name);
    this_thread.named_at = event.time_ns;
  }
  __builtin_memcpy(detail.thread_name, this_thread.name, sizeof detail.thread_name);
  copy_bytes(detail.build_id, freed.build_id.start, freed.build_id.end - freed.build_id.start);
  copy_bytes(detail.path, address_of(freed.path),
             freed.path != nullptr ? __builtin_strlen(freed.path) : 0);
  if (origin.may_be_file && may_ask_kernel() &&
      can_afford(this_thread.paths_paid_until, event.time_ns, kPathEveryNs, origin)) {
    find_path(freed.range, detail);
  }
  epitaph_copy_stack(&detail, event.tid);
}

}  // namespace

extern "C" void epitaph_copy_stack_from(FreeDetail& detail, pid_t tid, void*,
                                        const handoff::Context& caller) {
  const uintptr_t sp = caller.registers[kStackPointer];
  detail.context.pc = caller.pc;
  detail.context.known = caller.known;
  for (uint64_t rest = caller.known; rest != 0; rest &= rest - 1) {
    detail.context.registers[__builtin_ctzll(rest)] = caller.registers[__builtin_ctzll(rest)];
  }
  detail.stack_end = stack_end_above(sp, tid);
  const uintptr_t end = detail.stack_end != 0 ? detail.stack_end : (sp | (kSmallestPage - 1)) + 1;
  copy_bytes(detail.stack, sp, end - sp);
}

void RecordedFree::take_back() const {
  if (event == nullptr || !compare_and_swap(event->order, order, MemoryEvent::kBusy)) return;
  event->stayed = true;
  store(event->order, order);
}

RecordedFree record_free(const Freed& freed) {
  Origin origin{freed.call == MemoryCall::kMunmap || freed.call == MemoryCall::kMremap};
  if (const MemoryEvent* last = origin.may_be_file ? last_event(freed.range) : nullptr) {
    // To unmap it a second time takes nothing from anybody.
    if (gives_back(last->call) && has_hole(freed.range)) return {};
    if (!gives_back(last->call)) {
      origin = {last->call == MemoryCall::kMapFile, last->order == load(free_log.last_order)};
    }
  }
  MemoryEvent* event = begin_event(freed.call, freed.range);
  if (event == nullptr) return {};
  event->offset = freed.offset;
  event->time_ns = log_time_ns();
  event->tid = own_tid();
  FreeDetail* detail =
      can_afford(this_thread.stacks_paid_until, event->time_ns, kStackEveryNs, origin)
          ? take_detail(*event)
          : nullptr;
  if (detail != nullptr) describe(freed, *event, origin, *detail);
  event->has_detail = detail != nullptr;
  const uint64_t order = next_order();
  if (detail != nullptr) {
    store(detail->order, order);
  } else {
    pass_on_detail(*event, order);
  }
  store(event->order, order);
  return {event, order};
}

void record_mapping(MemoryCall call, Span range) {
  if (MemoryEvent* event = begin_event(call, range)) store(event->order, next_order());
}

void record_thread_stack(size_t size) {
  if (load(free_log.last_order) == 0) return;
  const uintptr_t end = pages_of((void*)pthread_self(), 1).end;
  record_mapping(MemoryCall::kMapMemory, {end - size, end});
}

Span pages_of(const void* start, size_t size) {
  static uintptr_t page_size;
  if (load(page_size) == 0) store(page_size, getauxval(AT_PAGESZ));
  return {address_of(start) & -page_size, (address_of(start) + size + page_size - 1) & -page_size};
}

// With that flag it does nothing else.
bool has_hole(Span pages) {
  return may_ask_kernel() &&
         sys(SYS_msync, pages.start, pages.end - pages.start, MS_ASYNC) == -ENOMEM;
}

}  // namespace epitaph::client
