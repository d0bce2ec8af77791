#pragma once

#include <sys/types.h>

#include <functional>

#include "schema/base/unique_fd.h"

namespace epitaph {

// A fork of this process, and our end of a packet socket to it. The pid is 0 when there is none.
struct Fork {
  pid_t pid = 0;
  UniqueFd channel;
};

inline constexpr int kForksChannel = 3;

// The child keeps only the standard streams and its end, with which it calls `life`. That does not
// return.
Fork fork_with_channel(const std::function<void(int channel)>& life);

}  // namespace epitaph
