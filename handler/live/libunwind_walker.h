#pragma once

#include <sys/types.h>

#include <span>
#include <unordered_map>
#include <vector>

#include "handler/target/mapping.h"
#include "schema/base/deadline.h"

struct unw_addr_space;

namespace epitaph {

struct LibunwindStack {
  struct Frame {
    Address pc;
    Address sp;
    bool interrupted = false;  // otherwise the pc is a return address
  };
  enum class End : uint8_t { kComplete, kNoUnwindInfo, kFailed, kFrameLimit, kTimeLimit };

  std::vector<Frame> frames;  // innermost first
  End end = End::kFailed;
};

// Walks the native frames of one process with libunwind-ptrace and its stock accessors, which share
// no code with Epitaph's own unwinder. A walk ends at code that has no call-frame information,
// where libunwind would go on by guessing.
class LibunwindWalker {
 public:
  LibunwindWalker();
  LibunwindWalker(const LibunwindWalker&) = delete;
  ~LibunwindWalker();

  // For the thread that traces `tid`, which is stopped.
  LibunwindStack walk(pid_t tid, std::span<const Mapping> mappings, Deadline deadline);

 private:
  bool has_unwind_info(void* thread, Address address, std::span<const Mapping> mappings);

  unw_addr_space* space_;
  std::unordered_map<Address, bool> has_info_;
};

}  // namespace epitaph
