#include "handler/process/log.h"

#include <fcntl.h>

#include <array>
#include <ctime>
#include <tuple>

#include "schema/base/files.h"
#include "schema/base/unique_fd.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

constexpr off_t kMaxLogBytes = 1 << 20;

std::string log_path;

}  // namespace

void log_line(std::string_view text) {
  const std::string line = fmt::format("epitaph: {}\n", for_terminal(text));
  if (log_path.empty()) {
    std::ignore = write_all(STDERR_FILENO, line);
    return;
  }
  const UniqueFd file(open(log_path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600));
  if (lseek(file.get(), 0, SEEK_END) > kMaxLogBytes) std::ignore = ftruncate(file.get(), 0);
  const time_t now = std::time(nullptr);
  std::tm parts = {};
  std::array<char, 32> stamp = {};
  std::strftime(stamp.data(), stamp.size(), "%FT%TZ ", gmtime_r(&now, &parts));
  std::ignore = write_all(file.get(), stamp.data() + line);
}

void log_to_file(const std::string& state_directory) {
  log_path = state_directory + "/handler.log";
}

}  // namespace epitaph
