#include "schema/base/files.h"

#include <unistd.h>

#include "schema/base/unique_fd.h"

namespace epitaph {

Result<std::string> read_all(int fd, size_t limit) {
  std::string bytes;
  char chunk[64 * 1024];
  for (;;) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));
    if (count < 0) return system_failure("cannot read");
    if (count == 0) return bytes;
    if (bytes.size() + count > limit) {
      return Error{fmt::format("larger than the limit of {} bytes", limit), EFBIG};
    }
    bytes.append(chunk, count);
  }
}

Result<std::string> read_file(const std::string& path, size_t limit, int directory) {
  const UniqueFd file(openat(directory, path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return system_failure("cannot open {}", path);
  auto bytes = read_all(file.get(), limit);
  if (!bytes) return Error{path + ": " + bytes.error().message, bytes.error().system_code};
  return bytes;
}

Result<> write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
    if (count < 0) return system_failure("cannot write");
    bytes.remove_prefix(count);
  }
  return {};
}

}  // namespace epitaph
