#pragma once

#include <sys/types.h>

#include <deque>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "handler/live/live_process.h"
#include "handler/live/thread_names.h"
#include "handler/live/tracer.h"

namespace epitaph {

// Finds a live process's threads and gets the registers of each, by the best means that works.
class ThreadList {
 public:
  // `tasks` is its /proc/PID/task, if that could be opened. `pid` is 0 when the tids there are not
  // ours to use. With `nested`, they are not the ones that the target sees.
  ThreadList(UniqueFd tasks, pid_t pid, bool nested, std::unique_ptr<Tracer> tracer)
      : tasks_(std::move(tasks)), pid_(pid), nested_(nested), tracer_(std::move(tracer)) {}

  ~ThreadList() { release(); }

  // As in LiveProcess.
  void stop(std::span<const WaitingThread> waiting, Deadline deadline);
  void list_running();
  std::optional<Registers> registers_now(int32_t own_tid) const;
  Deadline::Clock::time_point release();  // returns when the last thread went on
  const std::string& refusal() const { return refusal_; }

  std::span<const Thread> threads() const { return threads_; }
  // Follows each stop(). Starts the tracer's thread, if it has one, on `first` and then on the
  // names.
  void read_names_ahead(std::function<void()> first);
  std::string name(size_t index) { return names_.back().get(index); }
  std::vector<Lack> lacks() const;
  // If the thread is traced and stopped, has its tracer call `job` with the tid that ptrace takes.
  void as_tracer_of(int32_t own_tid, const std::function<void(pid_t)>& job);

 private:
  struct Task {
    pid_t tid = 0;  // in `tasks_`, or 0 when it is not there
    bool waiting = false;
    Tracee::State state = Tracee::State::kGone;

    bool is(Tracee::State wanted) const { return !waiting && state == wanted; }
  };

  void add(pid_t tid, int32_t own_tid);
  int32_t own_tid(pid_t tid) const;
  void trace_from(size_t first, Deadline deadline);
  void record_outcome(const Tracee& tracee, size_t index);
  std::string explain_refusal(const Tracee& tracee) const;
  void drop_gone();
  std::vector<pid_t> tids() const;

  UniqueFd tasks_;
  pid_t pid_;
  bool nested_;
  std::deque<ThreadNames> names_;  // one for each stop()
  std::unique_ptr<Tracer> tracer_;
  std::vector<Thread> threads_;
  std::vector<Task> states_;                    // one for each of threads_
  std::unordered_map<int32_t, pid_t> running_;  // their tids in `tasks_`, by their own
  std::string refusal_;
};

}  // namespace epitaph
