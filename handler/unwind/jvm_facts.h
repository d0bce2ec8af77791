#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace epitaph {

// report.proto says what the fields of these two mean. Text is the target's, and may be any bytes.

struct JvmFacts {
  std::string version;
  std::string name;
  std::string collector;
  std::string command;
  std::vector<std::string> options;
  uint64_t max_heap_bytes = 0;
  uint64_t max_metaspace_bytes = 0;
  uint64_t max_direct_bytes = 0;
  uint64_t thread_stack_bytes = 0;
  std::string unwalkable;  // why Java frames cannot be walked, if so
  std::string doubt;       // why those that are walked are less sure than usual, if so
};

struct JavaThreadFacts {
  std::string name;  // empty when the heap did not give it
  const char* java_state = "";
  const char* vm_state = "";
  std::string compiling;
  std::optional<std::string> virtual_thread;
  int32_t joins_tid = 0;
};

}  // namespace epitaph
