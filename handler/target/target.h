#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "handler/target/file_access.h"
#include "handler/target/mapping.h"
#include "handler/target/memory.h"
#include "handler/target/registers.h"
#include "schema/base/unique_fd.h"

namespace epitaph {

struct Thread {
  int32_t tid = 0;  // as the target sees it
  std::optional<Registers> registers;
  bool interrupted = true;  // false when the pc is a return address
};

// Zero means unknown or no limit.
struct MemoryFacts {
  uint64_t resident_bytes = 0;
  uint64_t anonymous_bytes = 0;  // of those, all but the pages of files on a disk
  uint64_t shared_bytes = 0;     // of those in turn, shared memory
  uint64_t threads = 0;
  uint64_t cgroup_usage_bytes = 0;
  uint64_t cgroup_peak_bytes = 0;
  uint64_t cgroup_limit_bytes = 0;
  uint64_t cgroup_oom_kills = 0;
};

// Text is the target's, and may be any bytes.
struct ProcessFacts {
  int32_t pid = 0;  // as the target sees it
  std::string executable;
  std::string arguments;    // each ends with a NUL
  std::string environment;  // NAME=VALUE, each ending with a NUL
  std::optional<uint32_t> uid;
  int64_t start_time_us = 0;
  MemoryFacts memory;
  std::string os;  // of its own root, which in a container is not the handler's
};

// Something that a report will lack.
struct Lack {
  std::string what;
  std::string why;
};

// A process that is stopped, dumped or held by a debugger. Only where a capture says so is it still
// running. Belongs to one thread.
class Target {
 public:
  virtual ~Target() = default;

  virtual Cpu cpu() const = 0;
  virtual Memory& memory() = 0;
  // Sorted by address.
  virtual std::span<const Mapping> mappings() = 0;
  virtual std::span<const Thread> threads() const = 0;
  virtual ProcessFacts facts() = 0;
  virtual std::vector<Lack> lacks() const = 0;

  // The kernel's name for threads()[index], or nothing.
  virtual std::string thread_name(size_t /*index*/) { return {}; }

  // For one that is running: what the kernel tells of a thread that is blocked just now.
  virtual std::optional<Registers> registers_now(int32_t /*tid*/) { return std::nullopt; }

  // The process's own figures as they are now, without its cgroup's. A dump has none.
  virtual MemoryFacts memory_facts() { return {}; }

  // How much of a range of its mappings is in memory. Nothing if it cannot tell, for any range.
  virtual std::optional<uint64_t> resident_bytes(AddressRange /*range*/) { return std::nullopt; }

  // Says that these stacks will be read next, and those of the previous call no more.
  virtual void load_stacks(std::span<const AddressRange> /*stacks*/) {}

  // Opens the very file that is mapped, or one with the same build id. Never a file that the
  // target could not read itself.
  virtual UniqueFd open_file(const Mapping& mapping, std::string_view build_id) = 0;

  // For files that it names but has not mapped. None, by default.
  virtual FileAccess file_access() { return {}; }

  // The present size of the file that is mapped.
  virtual std::optional<uint64_t> file_size(const Mapping& /*mapping*/) { return std::nullopt; }
};

}  // namespace epitaph
