#include "handler/worker/subject_process.h"

#include <sys/stat.h>

#include <algorithm>

namespace epitaph {

ProcessAccess access_to(const Subject& subject) {
  return {.pid = subject.identity.in_proc ? subject.identity.pid : 0,
          .pidfd = subject.descriptor(handoff::kPidfd),
          .memory_fd = subject.descriptor(handoff::kMemory),
          .maps_fd = subject.descriptor(handoff::kMaps),
          .page_map_fd = subject.descriptor(handoff::kPageMap),
          .proc_fd = subject.descriptor(handoff::kProc),
          .root_fd = subject.descriptor(handoff::kRoot),
          .uid = subject.identity.uid,
          .gid = subject.identity.gid};
}

bool is_image_of(LiveProcess& process, const Subject& subject) {
  struct stat region;
  if (fstat(subject.descriptor(handoff::kRegion), &region) != 0) {
    struct stat memory;
    return fstatat(subject.descriptor(handoff::kProc), "mem", &memory, 0) == 0 &&
           (subject.identity.uid == 0 || memory.st_uid == subject.identity.uid);
  }
  return std::ranges::any_of(process.mappings(), [&](const Mapping& mapping) {
    return mapping.inode == region.st_ino && mapping.device == region.st_dev;
  });
}

}  // namespace epitaph
