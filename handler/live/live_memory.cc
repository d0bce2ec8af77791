#include "handler/live/live_memory.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <utility>

namespace epitaph {
namespace {

// Unlike process_vm_readv, /proc/PID/mem reads through guard pages and from devices.
bool is_safe_to_read(const Mapping* mapping) {
  if (!mapping || !mapping->readable) return false;
  const std::string_view path = mapping->path;
  return !path.starts_with("/sys/") &&
         (!path.starts_with("/dev/") || path.starts_with("/dev/shm/") || path == "/dev/zero");
}

// As opposed to a null pointer's page, or a guard page.
bool may_be_mapped_since(Address address, const Mapping* mapping) {
  constexpr uint64_t kNullPages = 1 << 16;
  constexpr uint64_t kSmallestReserve = 1 << 20;
  if (!mapping) return address.value() >= kNullPages;
  return !mapping->readable && mapping->range.end - mapping->range.start >= kSmallestReserve;
}

// While its directory answers, a pid has not passed to another process. The first way is the
// cheaper, but needs a recent kernel and the right to signal.
bool still_exists(int proc) {
  struct stat status{};
  return syscall(SYS_pidfd_send_signal, proc, 0, nullptr, 0) == 0 ||
         fstatat(proc, "stat", &status, 0) == 0;
}

}  // namespace

void LiveMemory::fetch(std::span<Fetch> fetches) {
  while (pid_ && !fetches.empty()) {
    fetches =
        fetches.subspan(fetch_by_pid(fetches.first(std::min<size_t>(fetches.size(), IOV_MAX))));
  }
  for (Fetch& one : fetches) fetch_by_file(one);
}

// Returns how many are dealt with. The kernel stops at the first that fails.
size_t LiveMemory::fetch_by_pid(std::span<Fetch> fetches) {
  std::vector<iovec> vectors(fetches.size() * 2);
  iovec* const local = vectors.data();
  iovec* const remote = local + fetches.size();
  size_t runs = 0;
  Address end;
  for (size_t index = 0; index < fetches.size(); ++index) {
    const Fetch& one = fetches[index];
    local[index] = {one.out.data(), one.out.size()};
    if (index == 0 || one.address != end) {
      remote[runs++] = {reinterpret_cast<void*>(one.address.value()), 0};
    }
    remote[runs - 1].iov_len += one.out.size();
    end = one.address + one.out.size();
  }
  const ssize_t count = process_vm_readv(pid_, local, fetches.size(), remote, runs, 0);
  if (count < 0 && errno == EFAULT) return 1;
  if (count < 0 || !still_exists(proc_)) {
    pid_ = 0;
    return 0;
  }
  size_t left = count;
  for (size_t index = 0; index < fetches.size(); ++index) {
    Fetch& one = fetches[index];
    one.done = std::min(left, one.out.size());
    left -= one.done;
    if (one.done < one.out.size()) return index + 1;
  }
  return fetches.size();
}

void LiveMemory::forget() {
  CachedMemory::forget();
  has_listed_anew_ = false;
}

// A new thread brings a new heap of malloc's, and a JVM's list of threads moves there.
const Mapping* LiveMemory::mapping_of(Address address) {
  const Mapping* mapping = mapping_at(mappings_(false), address);
  if (!may_be_mapped_since(address, mapping) || std::exchange(has_listed_anew_, true)) {
    return mapping;
  }
  return mapping_at(mappings_(true), address);
}

void LiveMemory::fetch_by_file(Fetch& fetch) {
  if (vanished_ || !is_safe_to_read(mapping_of(fetch.address))) return;
  const ssize_t count = pread(memory_fd_, fetch.out.data(), fetch.out.size(),
                              static_cast<off_t>(fetch.address.value()));
  vanished_ = count == 0 && !fetch.out.empty();
  fetch.done = std::max<ssize_t>(count, 0);
}

}  // namespace epitaph
