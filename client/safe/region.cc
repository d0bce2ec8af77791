#include "client/safe/region.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/safe/thread_state.h"

namespace epitaph::client {
namespace {

using handoff::Region;

// Old C libraries lack these.
#ifndef SYS_memfd_create
#if defined(__x86_64__)
#define SYS_memfd_create 319
#elif defined(__aarch64__)
#define SYS_memfd_create 279
#else
#define SYS_memfd_create 360
#endif
#endif
constexpr unsigned kCloseOnExecAndSealing = 3;
constexpr unsigned kNeverExecutable = 8;
constexpr int kAddSeals = 1033;
constexpr int kSealSizeForGood = 7;

HeldFd memfd;

Region* map_private(void* place) {
  void* mapped = mmap(place, sizeof(Region), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (place ? MAP_FIXED : 0), -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  // One byte written must not cost a huge page.
  madvise(mapped, sizeof(Region), MADV_NOHUGEPAGE);
  return static_cast<Region*>(mapped);
}

int create_memfd() {
  // Past the limit, ftruncate would kill the application with SIGXFSZ.
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof(Region)) {
    errno = EFBIG;
    return -1;
  }
  long fd = syscall(SYS_memfd_create, "epitaph", kCloseOnExecAndSealing | kNeverExecutable);
  if (fd < 0 && errno == EINVAL) fd = syscall(SYS_memfd_create, "epitaph", kCloseOnExecAndSealing);
  return static_cast<int>(fd);
}

bool write_used_parts(int fd, const Region& from) {
  const auto put = [&](const void* part, size_t size) {
    const auto offset = static_cast<const char*>(part) - reinterpret_cast<const char*>(&from);
    return size == 0 || pwrite(fd, part, size, offset) == static_cast<ssize_t>(size);
  };
  // The head is always written, so that a crash needs no new page.
  return put(&from, offsetof(Region, annotations)) &&
         put(from.annotations,
             at_most(from.annotation_count, handoff::kAnnotations) * sizeof *from.annotations) &&
         put(from.breadcrumbs, from.breadcrumb_count > 0 ? sizeof from.breadcrumbs : 0) &&
         put(from.ranges, at_most(from.range_count, handoff::kRanges) * sizeof *from.ranges) &&
         put(from.scoped,
             at_most(from.scoped_count, handoff::kScopedAnnotations) * sizeof *from.scoped);
}

// Returns whether `version`, the slot's first field, was the same before and after.
template <typename Slot, typename Version>
bool copy_slot(Slot& to, const Slot& from, const Version& version) {
  const Version before = load(version);
  memcpy(&to, &from, sizeof to);
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
  return load(version) == before;
}

// Other threads go on writing, and the child has none of them to finish what they began.
void copy_state(Region& to, const Region& from) {
  to.annotation_count = load(from.annotation_count);
  for (uint32_t n = 0; n < at_most(to.annotation_count, handoff::kAnnotations); ++n) {
    handoff::Annotation& slot = to.annotations[n];
    int attempts = 1000;
    while (!copy_slot(slot, from.annotations[n], from.annotations[n].version) && --attempts > 0) {
    }
    slot.version = attempts > 0 ? slot.version & ~1U : 0;
  }
  to.breadcrumb_count = load(from.breadcrumb_count);
  for (uint32_t n = 0; to.breadcrumb_count > 0 && n < handoff::kBreadcrumbs; ++n) {
    handoff::Breadcrumb& slot = to.breadcrumbs[n];
    if (!copy_slot(slot, from.breadcrumbs[n], from.breadcrumbs[n].stamp) || slot.stamp % 2 != 0) {
      slot.stamp = 0;
    }
  }
  to.range_count = load(from.range_count);
  for (uint32_t n = 0; n < at_most(to.range_count, handoff::kRanges); ++n) {
    handoff::Range& slot = to.ranges[n];
    if (!copy_slot(slot, from.ranges[n], from.ranges[n].version) || slot.version % 4 != 2) {
      slot.version = 0;
    }
  }
  const uint32_t scoped = at_most(load(from.scoped_count), handoff::kScopedAnnotations);
  for (uint32_t n = 0; this_thread.tid != 0 && n < scoped; ++n) {
    const handoff::ScopedAnnotation& slot = from.scoped[n];
    if (load(slot.version) % 4 != 2 || slot.tid != this_thread.tid) continue;
    to.scoped[n] = slot;
    to.scoped_count = n + 1;
  }
}

}  // namespace

Region* mapped_region;

Region* map_region() {
  const KeepErrno keep_errno;
  Region* mapped = map_private(nullptr);
  if (mapped != nullptr && !replace(mapped_region, nullptr, mapped)) munmap(mapped, sizeof *mapped);
  return load(mapped_region);
}

int share_region() {
  if (const int held = memfd.get(); held >= 0) return held;
  Region* place = region();
  const int fd = place != nullptr ? create_memfd() : -1;
  if (fd < 0) return -1;
  if (ftruncate(fd, sizeof(Region)) != 0 || fcntl(fd, kAddSeals, kSealSizeForGood) != 0 ||
      !write_used_parts(fd, *place) ||
      mmap(place, sizeof(Region), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) ==
          MAP_FAILED) {
    const KeepErrno keep_errno;
    close(fd);
    return -1;
  }
  memfd.hold(fd);
  return memfd.get();
}

void copy_region_for_child() {
  const Region* from = load(mapped_region);
  const bool used = from != nullptr && (from->annotation_count > 0 || from->breadcrumb_count > 0 ||
                                        from->range_count > 0 || from->scoped_count > 0);
  Region* copy = used ? map_private(nullptr) : nullptr;
  if (copy != nullptr) copy_state(*copy, *from);
  this_thread.region_for_child = copy;
}

void drop_region_for_child() {
  if (this_thread.region_for_child != nullptr) munmap(this_thread.region_for_child, sizeof(Region));
  this_thread.region_for_child = nullptr;
}

void take_region_in_child() {
  memfd.close();
  this_thread.tid = current_tid();
  auto* copy = static_cast<Region*>(this_thread.region_for_child);
  this_thread.region_for_child = nullptr;
  if (mapped_region == nullptr) return;
  if (copy == nullptr || mremap(copy, sizeof(Region), sizeof(Region), MREMAP_MAYMOVE | MREMAP_FIXED,
                                mapped_region) == MAP_FAILED) {
    map_private(mapped_region);
  }
  for (uint32_t n = 0; n < mapped_region->scoped_count; ++n) {
    mapped_region->scoped[n].tid = this_thread.tid;
  }
}

void set_bytes(uint32_t& size_field, char* field, uint32_t capacity, const char* bytes,
               size_t size) {
  if (size > 0) memcpy(field, bytes, at_most<size_t>(size, capacity));
  store(size_field, at_most<size_t>(size, capacity + 1));
}

}  // namespace epitaph::client
