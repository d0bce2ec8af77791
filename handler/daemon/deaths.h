#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>

#include "handler/daemon/client.h"
#include "handler/daemon/client_life.h"
#include "handler/daemon/worker_pool.h"
#include "schema/base/deadline.h"

namespace epitaph {

// Files the ends that came with no crash request, once each. It remembers what has just happened to
// other processes, which tells a death from its echoes.
class Deaths {
 public:
  using ForEachClient = std::function<void(const std::function<void(Client&)>&)>;

  // `for_each_client` visits all that are being watched.
  Deaths(WorkerPool& workers, ForEachClient for_each_client)
      : workers_(workers), for_each_client_(std::move(for_each_client)) {}

  // `target` is a pid, or minus a process group.
  void note_announced_kill(pid_t target);
  // For each client that has said hello, when nothing more is filed about it.
  void note_done(const Client& client, bool crashed);

  void service_ended(const std::shared_ptr<Client>& client, std::optional<int> wait_status);
  void helper_killed(const std::shared_ptr<Client>& client, pid_t group, HelperEnd end);

 private:
  struct Recent {
    pid_t pid;
    int64_t start_tick;  // 0 for any
    Deadline forgotten;
  };

  static void remember(std::deque<Recent>& list, pid_t pid, int64_t start_tick);
  static bool is_among(const std::deque<Recent>& list, pid_t pid, int64_t start_tick);
  bool has_said_hello(const Client& helper) const;
  void file(const std::shared_ptr<Client>& client, Death death, int signal,
            const MemoryFacts& memory);

  WorkerPool& workers_;
  ForEachClient for_each_client_;
  std::deque<Recent> kills_;
  std::deque<Recent> clients_;
  Deadline crash_echoes_ = Deadline::after({});
  // A wrapper's record has stood in for that of its child.
  Deadline wrapper_echoes_ = Deadline::after({});
};

}  // namespace epitaph
