#include "client/safe/region.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "client/safe/thread_state.h"

namespace epitaph::client {
namespace {

using handoff::Region;

// Old C libraries lack these.
constexpr unsigned kCloseOnExecAndSealing = 3;
constexpr unsigned kNeverExecutable = 8;
constexpr int kAddSeals = 1033;
constexpr int kSealSizeForGood = 7;

HeldFd memfd;

Region* map_private(void* place) {
  char* mapped = map_memory(place, sizeof(Region), 0);
  // One byte written must not cost a huge page.
  if (mapped != nullptr) sys(SYS_madvise, mapped, sizeof(Region), MADV_NOHUGEPAGE);
  return reinterpret_cast<Region*>(mapped);
}

long create_memfd() {
  // Past the limit, ftruncate would kill the application with SIGXFSZ.
  rlimit limit{};
  if (sys(SYS_getrlimit, RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof(Region))
    return -EFBIG;
  const long fd = sys(kMemfdCreate, "epitaph", kCloseOnExecAndSealing | kNeverExecutable);
  return fd != -EINVAL ? fd : sys(kMemfdCreate, "epitaph", kCloseOnExecAndSealing);
}

// The tables that hold the application's state. Each slot starts with its version or stamp, whose
// low bit is set while it is written.
struct Table {
  uint32_t offset;
  uint16_t count_offset;
  uint16_t slot_size;
  uint32_t slots;

  uint32_t used_in(const Region& region) const {
    const uint32_t count = load(
        *reinterpret_cast<const uint32_t*>(reinterpret_cast<const char*>(&region) + count_offset));
    // Breadcrumbs are numbered from 1.
    return count == 0 ? 0 : at_most(count, slots - 1) + 1;
  }
};
constexpr Table kTables[] = {{offsetof(Region, annotations), offsetof(Region, annotation_count),
                              sizeof(handoff::Annotation), handoff::kAnnotations},
                             {offsetof(Region, breadcrumbs), offsetof(Region, breadcrumb_count),
                              sizeof(handoff::Breadcrumb), handoff::kBreadcrumbs},
                             {offsetof(Region, ranges), offsetof(Region, range_count),
                              sizeof(handoff::Range), handoff::kRanges},
                             {offsetof(Region, scoped), offsetof(Region, scoped_count),
                              sizeof(handoff::ScopedAnnotation), handoff::kScopedAnnotations}};

bool write_part(long fd, const Region& from, long offset, long size) {
  return size == 0 ||
         sys(SYS_pwrite64, fd, reinterpret_cast<const char*>(&from) + offset, size, offset) == size;
}

bool write_used_parts(long fd, const Region& from) {
  for (const Table& table : kTables) {
    if (!write_part(fd, from, table.offset, long{table.slot_size} * table.used_in(from)))
      return false;
  }
  // The head is always written, so that a crash needs no new page.
  return write_part(fd, from, 0, offsetof(Region, annotations));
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

Region* mapped_region;

Region* region() {
  if (Region* mapped = load(mapped_region)) return mapped;
  Region* mapped = map_private(nullptr);
  if (mapped != nullptr && !replace(mapped_region, nullptr, mapped))
    sys(SYS_munmap, mapped, sizeof *mapped);
  return load(mapped_region);
}

int share_region() {
  if (const int held = memfd.get(); held >= 0) return held;
  Region* place = region();
  const long fd = place != nullptr ? create_memfd() : -ENOMEM;
  if (fd < 0) return static_cast<int>(fd);
  if (sys(SYS_ftruncate, fd, sizeof(Region)) != 0 ||
      sys(SYS_fcntl, fd, kAddSeals, kSealSizeForGood) != 0 || !write_used_parts(fd, *place) ||
      map_memory(place, sizeof(Region), 0, fd) == nullptr) {
    sys(SYS_close, fd);
    return -ENOMEM;
  }
  memfd.hold(fd);
  return memfd.get();
}

void copy_region_for_child() {
  const Region* from = load(mapped_region);
  Region* to = nullptr;
  for (const Table& table : kTables) {
    const uint32_t used = from != nullptr ? table.used_in(*from) : 0;
    if (used == 0) continue;
    if (to == nullptr) {
      to = map_private(nullptr);
      if (to == nullptr) break;
      // First, so that the counts cover no slot that is not copied.
      memcpy(to, from, offsetof(Region, annotations));
    }
    for (size_t n = 0; n < used; ++n) {
      const size_t word = (table.offset + n * table.slot_size) / sizeof(uint32_t);
      copy_slot(reinterpret_cast<uint32_t*>(to) + word,
                reinterpret_cast<const uint32_t*>(from) + word, table);
    }
  }
  this_thread.region_for_child = to;
}

void drop_region_for_child() {
  if (this_thread.region_for_child != nullptr)
    sys(SYS_munmap, this_thread.region_for_child, sizeof(Region));
}

void take_region_in_child() {
  memfd.close();
  const pid_t parent_tid = this_thread.tid;
  this_thread.tid = current_tid();
  Region* shared = mapped_region;
  if (shared == nullptr) return;
  if (this_thread.region_for_child == nullptr ||
      sys(SYS_mremap, this_thread.region_for_child, sizeof(Region), sizeof(Region),
          MREMAP_MAYMOVE | MREMAP_FIXED, shared) < 0) {
    map_private(shared);
  }
  shared->turn = handoff::Turn::kIdle;
  shared->later_fault_count = 0;
  shared->exit_code = 0;
  shared->has_lifeline = 0;
  for (uint32_t n = 0; n < at_most(shared->scoped_count, handoff::kScopedAnnotations); ++n) {
    handoff::ScopedAnnotation& slot = shared->scoped[n];
    if (slot.tid != parent_tid) slot.version = 0;
    slot.tid = this_thread.tid;
  }
}

void set_string(uint32_t& size_field, uint32_t capacity, const char* string) {
  set_bytes(size_field, capacity, string, string != nullptr ? strnlen(string, capacity + 1) : 0);
}

}  // namespace epitaph::client
