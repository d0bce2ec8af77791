// Reading /proc and the cgroup file system. A file that cannot be read is empty.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "handler/target/target.h"
#include "schema/base/unique_fd.h"

namespace epitaph {

UniqueFd open_directory(int parent, const std::string& path);

std::string read_text(int directory, const std::string& path);
std::string read_link(int directory, const char* path);

// The entries whose names are numbers.
std::vector<pid_t> list_numbers(int directory);

// The rest of the line that starts with `key`.
std::string_view line_after(std::string_view text, std::string_view key);

// The numbers that a line starts with, decimal or with 0x, separated by blanks.
std::vector<uint64_t> numbers_in(std::string_view line);

// The first of them after `key`, or 0.
uint64_t number_after(std::string_view text, std::string_view key);

// The process's own figures, from the text of its status.
MemoryFacts memory_in_status(std::string_view status);

// By their numbers in proc(5).
enum StatField : uint8_t {
  kParent = 4,
  kGroup = 5,
  kThreads = 20,
  kStartTime = 22,
  kVirtualSize = 23,
  kWchan = 35,
  kArgumentsStart = 48,
  kArgumentsEnd = 49,
  kExitCode = 52
};

// The numbers in the text of /proc/PID/stat, by StatField. One that is not there is 0.
std::vector<int64_t> stat_fields(const std::string& text);

// When a process started, in microseconds since the epoch, from the text of its stat; or 0.
int64_t start_time_us(const std::string& stat);

// A thread's state, such as 'D' or 'Z'; 0 when it is gone. `tasks` is /proc/PID/task.
char state_of(int tasks, pid_t tid);

}  // namespace epitaph
