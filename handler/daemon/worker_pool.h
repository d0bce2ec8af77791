#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>

#include "handler/daemon/client.h"
#include "handler/daemon/event_loop.h"
#include "handler/process/fork.h"
#include "handler/worker/job.h"
#include "handler/worker/settings.h"

namespace epitaph {

// Gives each job a process of its own, and keeps one forked ahead of need. A worker that dies or
// overruns its time is followed by one that asks for less: Job::Method lists the steps.
class WorkerPool {
 public:
  // `on_filed` is called whenever the spool may have gained something.
  WorkerPool(EventLoop& loop, const HandlerSettings& settings, std::function<void()> on_filed);
  ~WorkerPool();

  using Done = std::function<void(Outcome)>;

  // A job without a request waits for the client's earlier ones. `done` is called once, if set.
  void submit(std::shared_ptr<Client> client, const Job::Event& event, Done done = {});

  // Passes on the end of HotSpot's error reporter. The first one counts.
  void conclude(Client& client, Epilogue epilogue);

  // For the status of any child that has been reaped.
  void reaped(pid_t pid, int status);

  // Starts the jobs that can start. That of a death waits for a look that is under way.
  void dispatch();

  // Forks the waiting worker, if there is none.
  void prepare();
  // Does without one from now on.
  void wind_down();
  void dismiss_spare();

  size_t jobs() const { return tasks_.size(); }

 private:
  struct Task {
    std::shared_ptr<Client> client;
    Job job;
    Done done;
    std::optional<Epilogue> epilogue;
    Fork worker;
    int failed_forks = 0;
    bool captured = false;
    bool filed = false;
    std::string overrun;  // why its worker has been killed, if so
    EventLoop::Wait progress;
    EventLoop::Wait deadline;
  };

  Fork fork_worker(bool rehearse) const;
  bool awaits_earlier(const Task& task) const;
  bool start(Task& task);
  static void tell(Task& task, Outcome outcome);
  void read_progress(Task& task);
  void set_deadline(Task& task, std::chrono::milliseconds time);
  void fail(Task& task, const std::string& why);
  void finish(Task& task);

  EventLoop& loop_;
  const HandlerSettings& settings_;
  std::function<void()> on_filed_;
  std::list<Task> tasks_;
  Fork spare_;
  bool wants_spare_ = true;
  bool rehearses_ = true;
  EventLoop::Wait next_fork_;
};

}  // namespace epitaph
