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
  Deaths(WorkerPool& workers, bool records_exits, ForEachClient for_each_client)
      : workers_(workers),
        records_exits_(records_exits),
        for_each_client_(std::move(for_each_client)) {}

  // `target` is a pid, or minus a process group.
  void note_announced_kill(pid_t target);
  // For each client that has said hello, when nothing more is filed about it.
  void note_done(const Client& client, bool crashed);

  // Whether a request is to have a report. Its own end and its script's will not have another.
  bool admits(Client& client, const ClientRequest& request);

  // The exits of start scripts wait until all is known of their children.
  bool has_waiting_exits() const { return !waiting_exits_.empty(); }
  void file_waiting_exits();

  void service_ended(const std::shared_ptr<Client>& client, std::optional<int> wait_status);
  void helper_killed(const std::shared_ptr<Client>& client, pid_t group, HelperEnd end);

 private:
  struct Recent {
    pid_t pid;
    int64_t start_tick;  // 0 for any
    Deadline forgotten;
  };

  struct Record {
    uint32_t origin;
    pid_t pid;
    int64_t start_tick;
    Deadline forgotten;
  };

  static void remember(std::deque<Recent>& list, pid_t pid, int64_t start_tick);
  static bool is_among(const std::deque<Recent>& list, pid_t pid, int64_t start_tick);
  bool has_said_hello(const Client& helper) const;
  bool wants_exit_record(const Client& client) const;
  void note_record(const Client& client);
  bool passes_on_status(const Client& client) const;
  bool end_story(const std::shared_ptr<Client>& client, Job::Event end);
  void file(const std::shared_ptr<Client>& client, const Job::Event& end);

  WorkerPool& workers_;
  bool records_exits_;
  ForEachClient for_each_client_;
  std::deque<Recent> kills_;
  std::deque<Recent> clients_;
  std::deque<Record> records_;
  std::vector<std::pair<std::shared_ptr<Client>, Job::Event>> waiting_exits_;
  Deadline crash_echoes_ = Deadline::after({});
  // A wrapper's record has stood in for that of its child.
  Deadline wrapper_echoes_ = Deadline::after({});
};

}  // namespace epitaph
