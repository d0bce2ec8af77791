#include "handler/live/os_release.h"

#include <algorithm>

#include "handler/live/proc_files.h"
#include "handler/symbols/target_files.h"

namespace epitaph {

std::string read_os_name(int root) {
  // The first is usually a link to the second, and links are not followed.
  for (const char* path : {"/etc/os-release", "/usr/lib/os-release"}) {
    const auto file = open_as_target(path, root, {});
    if (!file) continue;
    char start[1024];
    const ssize_t size = std::max<ssize_t>(read(file->get(), start, sizeof start), 0);
    std::string name(line_after(std::string_view(start, size), "PRETTY_NAME="));
    std::erase(name, '"');
    return name;
  }
  return {};
}

}  // namespace epitaph
