#pragma once

#include <sys/types.h>

#include <functional>

#include "handler/target/cached_memory.h"
#include "handler/target/mapping.h"

namespace epitaph {

// A live process's memory: by process_vm_readv while that works, and then through /proc/PID/mem.
class LiveMemory final : public CachedMemory {
 public:
  // With `anew`, as they are now, if the process can have changed them.
  using Mappings = std::function<std::span<const Mapping>(bool anew)>;

  // `pid` may be 0 and `memory_fd` negative. `proc` is the /proc directory of `pid`. The
  // descriptors outlive this.
  LiveMemory(pid_t pid, int proc, int memory_fd, Mappings mappings)
      : pid_(pid), proc_(proc), memory_fd_(memory_fd), mappings_(std::move(mappings)) {}

  void forget() override;

  // Whether a read found that the process had ended, or had started another program.
  bool vanished() const { return vanished_; }

 private:
  void fetch(std::span<Fetch> fetches) override;
  size_t fetch_by_pid(std::span<Fetch> fetches);
  void fetch_by_file(Fetch& fetch);
  const Mapping* mapping_of(Address address);

  pid_t pid_;
  int proc_;
  int memory_fd_;
  Mappings mappings_;
  bool has_listed_anew_ = false;
  bool vanished_ = false;
};

}  // namespace epitaph
