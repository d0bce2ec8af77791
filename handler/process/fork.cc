#include "handler/process/fork.h"

#include <sys/socket.h>
#include <unistd.h>

#include <cstdlib>

namespace epitaph {

Fork fork_with_channel(const std::function<void(int channel)>& life) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return {};
  UniqueFd ours(ends[0]);
  const UniqueFd theirs(ends[1]);
  const pid_t pid = fork();
  if (pid < 0) return {};
  if (pid > 0) return {pid, std::move(ours)};

  dup2(theirs.get(), kForksChannel);
  closefrom(kForksChannel + 1);
  life(kForksChannel);
  std::abort();
}

}  // namespace epitaph
