#include "handler/live/mapped_files.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "handler/live/proc_files.h"
#include "handler/symbols/elf_file.h"

namespace epitaph {
namespace {

constexpr size_t kMaxDescriptors = 4096;

}  // namespace

void MappedFiles::search(const Mapping& mapping,
                         const std::function<bool(const Found&)>& accept) const {
  enum class Route { kKernel, kPath, kDescriptor };
  const auto attempt = [&](int directory, const std::string& path, Route route) {
    Found found{UniqueFd(openat(directory, path.c_str(), O_PATH | O_CLOEXEC))};
    if (!found.handle || fstat(found.handle.get(), &found.status) != 0 ||
        !S_ISREG(found.status.st_mode)) {
      return false;
    }
    // overlayfs and btrfs give stat another device than they give the maps.
    const bool same_inode = found.status.st_ino == mapping.inode;
    found.certain =
        route == Route::kKernel || (same_inode && found.status.st_dev == mapping.device);
    // A copy will do only if our rights, with which we reached it, are the target's.
    const bool may_be_copy = route == Route::kPath && target_.uid == geteuid();
    return (found.certain || same_inode || may_be_copy) && accept(found);
  };

  const std::string path(mapping.path);
  if (attempt(proc_,
              fmt::format("map_files/{:x}-{:x}", mapping.range.start.value(),
                          mapping.range.end.value()),
              Route::kKernel) ||
      attempt(proc_, "root" + path, Route::kPath) || attempt(root_, "." + path, Route::kPath) ||
      attempt(AT_FDCWD, path, Route::kPath) || attempt(proc_, "exe", Route::kDescriptor) ||
      !mapping.deleted) {
    return;
  }
  const UniqueFd descriptors = open_directory(proc_, "fd");
  std::vector<int> numbers = list_numbers(descriptors.get());
  numbers.resize(std::min(numbers.size(), kMaxDescriptors));
  for (const int number : numbers) {
    if (attempt(descriptors.get(), std::to_string(number), Route::kDescriptor)) return;
  }
}

FileAccess MappedFiles::access() const {
  UniqueFd root(openat(proc_, "root", O_PATH | O_CLOEXEC));
  if (!root) root.reset(fcntl(root_, F_DUPFD_CLOEXEC, 0));
  return {std::move(root), target_};
}

UniqueFd MappedFiles::open(const Mapping& mapping, std::string_view build_id) const {
  UniqueFd opened;
  search(mapping, [&](const Found& found) {
    if (!target_.covers(geteuid()) && !target_.permits(found.status, S_IROTH)) return false;
    const std::string path = fmt::format("/proc/self/fd/{}", found.handle.get());
    opened.reset(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (opened && !found.certain) {
      const auto file = ElfFile::open(opened.get());
      const bool same = file && file->build_id() == build_id &&
                        (!build_id.empty() || found.status.st_ino == mapping.inode);
      if (!same) opened.reset();
    }
    return static_cast<bool>(opened);
  });
  return opened;
}

std::optional<uint64_t> MappedFiles::size(const Mapping& mapping) const {
  std::optional<uint64_t> size;
  search(mapping, [&](const Found& found) {
    if (found.certain || found.status.st_ino == mapping.inode) size = found.status.st_size;
    return size.has_value();
  });
  return size;
}

}  // namespace epitaph
