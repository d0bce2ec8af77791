#include "handler/live/cgroup.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "handler/live/proc_files.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

// Version 1 writes "no limit" as a number near 2^63.
constexpr uint64_t kNoLimit = uint64_t{1} << 62;
constexpr int kMaxDepth = 12;

uint64_t limit_in(std::string_view text) {
  const uint64_t limit = number_after(text, "");
  return limit < kNoLimit ? limit : 0;
}

UniqueFd open_cgroup(int parent, const std::string& path) {
  UniqueFd directory = open_directory(parent, path);
  struct statfs system{};
  if (!directory || fstatfs(directory.get(), &system) != 0 ||
      (system.f_type != CGROUP_SUPER_MAGIC && system.f_type != CGROUP2_SUPER_MAGIC)) {
    return {};
  }
  return directory;
}

}  // namespace

MemoryCgroup::MemoryCgroup(int proc_directory, int root) {
  const std::string text = read_text(proc_directory, "cgroup");
  std::string path(line_after(text, "0::"));
  for (std::string_view rest = text; !rest.empty();) {
    constexpr std::string_view kController = ":memory:";
    const std::string_view line = take_line(rest);
    if (const size_t at = line.find(kController); at == line.find(':') && at != line.npos) {
      path = line.substr(at + kController.size());
      version1_ = true;
    }
  }
  if (path.empty()) return;
  const std::string mount = version1_ ? "/sys/fs/cgroup/memory" : "/sys/fs/cgroup";
  // A path that climbs is outside our cgroup namespace.
  if (!path.starts_with("/..")) directory_ = open_cgroup(AT_FDCWD, mount + path);
  // A container has its own cgroup mounted at the top.
  if (!directory_) directory_ = open_cgroup(root, "." + mount);
  if (!directory_) directory_ = open_cgroup(proc_directory, "root" + mount);
  std::string level = limited_;
  for (int depth = 0; depth < kMaxDepth; ++depth, level += "../") {
    const std::string limit = text_of("memory.limit_in_bytes", "memory.max", level);
    if (limit.empty()) break;
    if (limit_in(limit) == 0) continue;
    limited_ = level;
    break;
  }
}

std::string MemoryCgroup::text_of(const char* version1, const char* version2,
                                  const std::string& level) const {
  return directory_ ? read_text(directory_.get(), level + (version1_ ? version1 : version2)) : "";
}

uint64_t MemoryCgroup::limit() const {
  return limit_in(text_of("memory.limit_in_bytes", "memory.max", limited_));
}

MemoryFacts MemoryCgroup::read() const {
  // First, since the cgroup may be about to go.
  const uint64_t kills =
      number_after(text_of("memory.oom_control", "memory.events", "./"), "oom_kill ");
  const auto size = [&](const char* version1, const char* version2) {
    return number_after(text_of(version1, version2, limited_), "");
  };
  return {.cgroup_usage_bytes = size("memory.usage_in_bytes", "memory.current"),
          .cgroup_peak_bytes = size("memory.max_usage_in_bytes", "memory.peak"),
          .cgroup_limit_bytes = limit(),
          .cgroup_oom_kills = kills};
}

CgroupRoom MemoryCgroup::room() const {
  CgroupRoom now = {.limit_bytes = limit()};
  if (now.limit_bytes == 0) return now;
  uint64_t& held = now.held_bytes;
  held = number_after(text_of("memory.usage_in_bytes", "memory.current", limited_), "");
  if (held > now.limit_bytes / 2) {
    const std::string stat = text_of("memory.stat", "memory.stat", limited_);
    const std::string total = version1_ ? "total_" : "";
    for (const char* key : {"active_file ", "inactive_file ", "slab_reclaimable "}) {
      held -= std::min(held, number_after(stat, total + key));
    }
  }
  return now;
}

bool MemoryCgroup::shares_limit_with(const MemoryCgroup& other) const {
  struct stat limited = {};
  if (!other.directory_ || fstatat(directory_.get(), limited_.c_str(), &limited, 0) != 0)
    return true;
  std::string level = "./";
  for (int depth = 0; depth < kMaxDepth; ++depth, level += "../") {
    struct stat above = {};
    if (fstatat(other.directory_.get(), level.c_str(), &above, 0) == 0 &&
        above.st_dev == limited.st_dev && above.st_ino == limited.st_ino) {
      return true;
    }
  }
  return false;
}

}  // namespace epitaph
