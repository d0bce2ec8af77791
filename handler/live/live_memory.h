#pragma once

#include <sys/types.h>

#include <functional>

#include "handler/target/cached_memory.h"
#include "handler/target/mapping.h"

namespace epitaph {

// A live process's memory: by process_vm_readv while that works, and then through /proc/PID/mem.
class LiveMemory final : public CachedMemory {
 public:
  // `pid` may be 0 and `memory_fd` negative. `proc` is the /proc directory of `pid`. The
  // descriptors outlive this.
  LiveMemory(pid_t pid, int proc, int memory_fd, std::function<std::span<const Mapping>()> mappings)
      : pid_(pid), proc_(proc), memory_fd_(memory_fd), mappings_(std::move(mappings)) {}

  // Whether a read found that the process had ended, or had started another program.
  bool vanished() const { return vanished_; }

 private:
  void fetch(std::span<Fetch> fetches) override;
  size_t fetch_by_pid(std::span<Fetch> fetches);
  void fetch_by_file(Fetch& fetch);

  pid_t pid_;
  int proc_;
  int memory_fd_;
  std::function<std::span<const Mapping>()> mappings_;
  bool vanished_ = false;
};

}  // namespace epitaph
