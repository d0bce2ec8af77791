#include "handler/daemon/observation.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "handler/daemon/process_table.h"
#include "handler/live/os_release.h"
#include "handler/live/proc_files.h"
#include "handler/worker/job.h"

namespace epitaph {
namespace {

constexpr size_t kMaxEntryBytes = 4096;

// The directory of a main thread that has ended is nearly empty.
UniqueFd open_live_thread(int proc_directory) {
  for (const pid_t tid : list_numbers(open_directory(proc_directory, "task").get())) {
    UniqueFd thread = open_directory(proc_directory, fmt::format("task/{}", tid));
    if (start_tick(thread.get()) != 0) return thread;
  }
  return {};
}

}  // namespace

Observation observe_briefly(int proc_directory, int root) {
  Observation seen = {.start_tick = stat_of(proc_directory).start_tick,
                      .cgroup = std::make_shared<MemoryCgroup>(proc_directory, root),
                      .cgroup_name = read_text(proc_directory, "cgroup")};
  seen.facts.executable = read_link(proc_directory, "exe");
  seen.facts.start_time_us = start_time_us(read_text(proc_directory, "stat"));
  seen.oom_kills = seen.cgroup->read().cgroup_oom_kills;
  return seen;
}

Observation observe(int proc_directory, int root, uid_t reader) {
  Observation seen = observe_briefly(proc_directory, root);
  const UniqueFd thread =
      start_tick(proc_directory) == 0 ? open_live_thread(proc_directory) : UniqueFd();
  const int live = thread ? thread.get() : proc_directory;
  seen.facts.arguments = bounded(read_text(live, "cmdline"));
  const bool may_read = reader == 0 || is_owned_by(reader, live, "environ");
  seen.facts.environment = may_read ? bounded(read_text(live, "environ")) : "";
  seen.facts.executable = may_read ? read_link(live, "exe") : "";
  seen.facts.os = read_os_name(root);
  return seen;
}

std::string bounded(std::string_view list) {
  std::string kept;
  for (size_t end = 0; (end = list.find('\0')) != list.npos; list.remove_prefix(end + 1)) {
    const std::string_view entry = list.substr(0, end);
    const bool full = kept.size() + kMaxEntryBytes + 8 > kMaxListBytes;
    kept += !full && entry.size() < kMaxEntryBytes ? entry
            : entry.starts_with('-')               ? "-..."
                                                   : "...";
    kept += '\0';
    if (full) break;
  }
  return kept;
}

Image image_of(int memory, int proc_directory) {
  // While the image lives, a read of the unmapped first page is an error and not an end of file.
  // Under gVisor it stays one.
  char byte = 0;
  if (pread(memory, &byte, 1, 0) != 0 && !stat_of(proc_directory).is_zombie) return Image::kSame;
  return start_tick(proc_directory) != 0 ? Image::kOther : Image::kNone;
}

}  // namespace epitaph
