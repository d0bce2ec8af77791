#include "handler/live/proc_files.h"

#include <dirent.h>
#include <fcntl.h>

#include <charconv>
#include <climits>
#include <cstring>
#include <ctime>

#include "schema/base/files.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

// The maps of a million mappings fit.
constexpr size_t kMaxFileBytes = 256 << 20;

}  // namespace

UniqueFd open_directory(int parent, const std::string& path) {
  return UniqueFd(openat(parent, path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

std::string read_text(int directory, const std::string& path) {
  auto text = read_file(path, kMaxFileBytes, directory);
  return text ? *std::move(text) : std::string();
}

std::string read_link(int directory, const char* path) {
  char target[PATH_MAX];
  const ssize_t size = readlinkat(directory, path, target, sizeof target);
  return size > 0 ? std::string(target, size) : std::string();
}

std::vector<pid_t> list_numbers(int directory) {
  std::vector<pid_t> numbers;
  alignas(dirent64) char buffer[16 << 10];
  lseek(directory, 0, SEEK_SET);
  for (ssize_t size = 0; (size = getdents64(directory, buffer, sizeof buffer)) > 0;) {
    for (ssize_t at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(buffer + at);
      pid_t number = 0;
      const char* name = entry->d_name;
      if (std::from_chars(name, name + strlen(name), number).ec == std::errc()) {
        numbers.push_back(number);
      }
      at += entry->d_reclen;
    }
  }
  return numbers;
}

std::string_view line_after(std::string_view text, std::string_view key) {
  while (!text.empty()) {
    const std::string_view line = take_line(text);
    if (line.starts_with(key)) return line.substr(key.size());
  }
  return {};
}

std::vector<uint64_t> numbers_in(std::string_view line) {
  std::vector<uint64_t> numbers;
  for (;;) {
    line = trimmed(line);
    const bool hex = line.starts_with("0x");
    uint64_t number = 0;
    const auto [end, error] =
        std::from_chars(line.begin() + (hex ? 2 : 0), line.end(), number, hex ? 16 : 10);
    if (error != std::errc()) return numbers;
    numbers.push_back(number);
    line.remove_prefix(end - line.begin());
  }
}

uint64_t number_after(std::string_view text, std::string_view key) {
  const auto numbers = numbers_in(line_after(text, key));
  return numbers.empty() ? 0 : numbers.front();
}

MemoryFacts memory_in_status(std::string_view status) {
  const auto bytes = [&](std::string_view key) { return number_after(status, key) * 1024; };
  return {.resident_bytes = bytes("VmRSS:"),
          .anonymous_bytes = bytes("RssAnon:") + bytes("RssShmem:"),
          .shared_bytes = bytes("RssShmem:"),
          .threads = number_after(status, "Threads:")};
}

std::vector<int64_t> stat_fields(const std::string& text) {
  std::vector<int64_t> fields(kExitCode + 1);
  // The second field is a name, which may hold anything.
  size_t space = text.rfind(") ");
  for (size_t number = 3; number < fields.size() && space != std::string::npos; ++number) {
    space = text.find(' ', space + 1);
    if (space != std::string::npos) fields[number] = std::strtoll(&text[space], nullptr, 10);
  }
  return fields;
}

int64_t start_time_us(const std::string& stat) {
  const int64_t ticks = stat_fields(stat)[kStartTime];
  if (ticks == 0) return 0;
  const auto now_us = [](clockid_t clock) {
    timespec now{};
    clock_gettime(clock, &now);
    return now.tv_sec * 1'000'000 + now.tv_nsec / 1000;
  };
  return now_us(CLOCK_REALTIME) - now_us(CLOCK_BOOTTIME) + ticks * 1'000'000 / sysconf(_SC_CLK_TCK);
}

char state_of(int tasks, pid_t tid) {
  const std::string status = read_text(tasks, std::to_string(tid) + "/status");
  const std::string_view state = trimmed(line_after(status, "State:"));
  return state.empty() ? '\0' : state.front();
}

}  // namespace epitaph
