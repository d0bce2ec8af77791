#include "client/safe/visitor.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>

#include "client/safe/descriptors.h"
#include "client/safe/system.h"
#include "client/safe/text.h"

namespace epitaph::client {
namespace {

// Tells mount namespaces apart, by the id of their first mount. Unlike ns/mnt, any user may read
// it.
uint64_t first_mount_of(int procfs, const char* process) {
  char text[32];
  Writer(text).add(process).add("/mountinfo");
  const ScopedFd file(open_at(procfs, text, O_RDONLY));
  const long size = sys(SYS_read, file.get(), text, sizeof text - 1);
  text[size > 0 ? size : 0] = '\0';
  const char* id = text;
  return take_number(id, UINT32_MAX);
}

}  // namespace

bool is_visitor() {
  // Its parent is outside the PID namespace. So is that of each container's first process where a
  // pod shares the namespace, but no earlier process has the mounts of that one.
  if (sys(SYS_getppid) != 0 || current_pid() == 1) return false;
  const ScopedFd procfs(open_at(AT_FDCWD, "/proc", O_RDONLY));
  const uint64_t ours = first_mount_of(procfs.get(), "self");
  alignas(dirent64) char entries[1024];
  for (long size = 0; (size = sys(SYS_getdents64, procfs.get(), entries, sizeof entries)) > 0;) {
    for (long at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(entries + at);
      at += entry->d_reclen;
      const char* name = entry->d_name;
      const auto pid = static_cast<pid_t>(take_number(name, INT_MAX));
      if (pid >= current_pid()) return false;
      if (pid != 0 && ours != 0 && first_mount_of(procfs.get(), entry->d_name) == ours) return true;
    }
  }
  return false;
}

}  // namespace epitaph::client
