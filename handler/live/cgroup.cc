#include "handler/live/cgroup.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "handler/live/proc_files.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

// Version 1 writes "no limit" as a number near 2^63.
constexpr uint64_t kNoLimit = uint64_t{1} << 62;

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
}

MemoryFacts MemoryCgroup::read() const {
  if (!directory_) return {};
  const auto figure = [&](const char* version1, const char* version2, std::string_view key = "") {
    return number_after(read_text(directory_.get(), version1_ ? version1 : version2), key);
  };
  const uint64_t limit = figure("memory.limit_in_bytes", "memory.max");
  return {.cgroup_usage_bytes = figure("memory.usage_in_bytes", "memory.current"),
          .cgroup_peak_bytes = figure("memory.max_usage_in_bytes", "memory.peak"),
          .cgroup_limit_bytes = limit < kNoLimit ? limit : 0,
          .cgroup_oom_kills = figure("memory.oom_control", "memory.events", "oom_kill ")};
}

}  // namespace epitaph
