#include "handler/daemon/worker_pool.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <thread>

#include "epitaph/v1/report.pb.h"
#include "handler/process/log.h"
#include "handler/spool/filing.h"
#include "handler/worker/checkpoint.h"
#include "handler/worker/worker.h"

namespace epitaph {
namespace {

using namespace std::chrono_literals;
using handoff::Turn;
using std::chrono::milliseconds;

constexpr milliseconds kLongestHold = 10min;
// For what a worker does without the client: naming frames, writing, one upload attempt.
constexpr milliseconds kFilingTime = 60s;
// For a worker that was killed to end, which frees the threads that it traced.
constexpr milliseconds kDyingTime = 500ms;
// A fork would take a core from the capture, or from the death that follows it.
constexpr milliseconds kSpareDelay = 20ms;
constexpr milliseconds kForkRetry = 200ms;
constexpr int kForkAttempts = 25;
constexpr int kMostJobsOfOneClient = 64;

// Workers spend much of their time waiting for threads to stop, for callbacks and for the disk.
size_t most_captures() {
  static const size_t most = std::clamp(4 * std::thread::hardware_concurrency(), 8U, 32U);
  return most;
}

int64_t now_us() { return std::chrono::system_clock::now().time_since_epoch() / 1us; }

bool awaits_release(Client& client, const Job& job) {
  const Turn turn = client.region().turn();
  return client.current_job == job.id && turn != Turn::kIdle && turn != Turn::kRequested &&
         turn != Turn::kReleased;
}

bool awaits_look(const Client& client, const Job& job) {
  return job.event.death != Death::kNone && client.memory_watch && client.memory_watch->settle();
}

// A fault has no use for it, and no time to spare.
UniqueFd recollection_for(const Client& client, const Job& job) {
  using handoff::Cause;
  if (!client.memory_watch || job.is_about(Cause::kSignal) || job.is_about(Cause::kSnapshot))
    return {};
  v1::Report recollection;
  client.memory_watch->recall(recollection);
  return write_checkpoint(recollection);
}

// What to try after a worker has failed at `job`, if anything.
std::optional<Job::Method> next_method(const Job& job) {
  using Method = Job::Method;
  if (job.method == Method::kSkeleton) return std::nullopt;
  if (job.method == Method::kCheckpoint) return Method::kSkeleton;
  if (job.checkpoint) return Method::kCheckpoint;
  const bool can_walk = job.method == Method::kFull && job.event.request && !job.client_has_left;
  return can_walk ? Method::kLibunwind : Method::kSkeleton;
}

// A stopped thread cannot give up waiting: only its tracer's end sets it free. The first worker
// leaves a part of the client's patience to the second.
milliseconds time_for(const Job& job) {
  if (!job.traces()) return kFilingTime;
  const milliseconds patience = job.patience();
  const milliseconds left = patience - milliseconds((now_us() - job.time_us) / 1000);
  return std::min(
      job.method == Job::Method::kFull ? patience * 3 / 4 : std::max(left, patience / 4),
      kLongestHold);
}

}  // namespace

WorkerPool::WorkerPool(EventLoop& loop, const HandlerSettings& settings,
                       std::function<void()> on_filed)
    : loop_(loop), settings_(settings), on_filed_(std::move(on_filed)) {}

WorkerPool::~WorkerPool() { dismiss_spare(); }

void WorkerPool::dismiss_spare() {
  // One that has not been reaped would be left to a PID 1 that may never do it.
  if (spare_.pid > 0 && kill(spare_.pid, SIGKILL) == 0) waitpid(spare_.pid, nullptr, 0);
  spare_ = {};
}

Fork WorkerPool::fork_worker(bool rehearse) const {
  return fork_with_channel([&](int theirs) { run_worker(theirs, settings_, rehearse); });
}

void WorkerPool::prepare() {
  if (wants_spare_ && spare_.pid == 0) spare_ = fork_worker(rehearses_);
}

void WorkerPool::wind_down() { wants_spare_ = false; }

void WorkerPool::submit(std::shared_ptr<Client> client, const Job::Event& event, Done done) {
  if (event.death == Death::kNone &&
      std::ranges::count(tasks_, client, &Task::client) >= kMostJobsOfOneClient) {
    log_line(fmt::format("a report is lost: pid {} asks faster than they are made", client->pid()));
    if (event.request) client->region().release();
    if (done) done({});
    return;
  }
  const bool dies = event.request ? !event.request->runs_on() : !event.inquiry;
  std::string id = dies ? client->take_pending_id() : "";
  if (event.inquiry && event.inquiry->purpose == Inquiry::Purpose::kHang) {
    id = client->hang_id(event.inquiry->proof.kind);
  }
  if (id.empty()) id = new_report_id();
  Task& task = tasks_.emplace_back(
      Task{std::move(client), {std::move(id), now_us(), event}, std::move(done)});
  task.job.event.stop_time_us = task.client->stop_time_us;
  if (event.request) task.client->current_job = task.job.id;
  dispatch();
}

void WorkerPool::dispatch() {
  size_t capturing = std::ranges::count_if(
      tasks_, [](const Task& task) { return task.worker.pid != 0 && !task.filed; });
  for (Task& task : tasks_) {
    if (task.worker.pid != 0 || awaits_earlier(task) || awaits_look(*task.client, task.job))
      continue;
    if (capturing > 0 && capturing >= most_captures()) break;
    if (!start(task)) {
      next_fork_ = loop_.after(kForkRetry, [this, &task] {
        if (++task.failed_forks < kForkAttempts) return dispatch();
        log_line(fmt::format("report {} is lost: cannot start a worker", task.job.id));
        finish(task);
      });
      return;
    }
    ++capturing;
  }
  next_fork_.reset();
  if (capturing == 0) next_fork_ = loop_.after(kSpareDelay, [this] { prepare(); });
}

bool WorkerPool::awaits_earlier(const Task& task) const {
  return !task.job.event.request && &task != &*std::ranges::find_if(tasks_, [&](const Task& other) {
    return other.client == task.client && !other.filed;
  });
}

void WorkerPool::tell(Task& task, Outcome outcome) {
  outcome.id = task.job.id;
  if (task.done) std::exchange(task.done, {})(std::move(outcome));
}

bool WorkerPool::start(Task& task) {
  if (Outcome& story = task.client->story; task.job.event.ends_story && story.report) {
    task.job.checkpoint = std::move(story.report);
    task.job.loop = story.loop;
  }
  const Subject& subject = task.client->subject();
  task.job.recollection = recollection_for(*task.client, task.job);
  Fork worker = std::exchange(spare_, {});
  if (worker.pid == 0 || !send_job(worker.channel.get(), task.job, subject)) {
    worker = fork_worker(false);
    if (worker.pid == 0 || !send_job(worker.channel.get(), task.job, subject)) return false;
  }
  if (task.epilogue) send_epilogue(worker.channel.get(), *task.epilogue);
  task.worker = std::move(worker);
  task.progress = loop_.while_readable(task.worker.channel.get(), [this, &task] {
    read_progress(task);
    dispatch();
  });

  const milliseconds allowed = time_for(task.job);
  task.deadline = loop_.after(allowed, [this, &task, allowed] {
    if (task.captured) return set_deadline(task, kFilingTime);
    task.overrun = fmt::format("the capture took more than {} ms", allowed.count());
    kill(task.worker.pid, SIGKILL);
    task.deadline = loop_.after(kDyingTime, [this, &task] { fail(task, task.overrun); });
  });
  return true;
}

void WorkerPool::set_deadline(Task& task, milliseconds time) {
  task.deadline = loop_.after(time, [this, &task] { fail(task, "the worker hung"); });
}

void WorkerPool::read_progress(Task& task) {
  char buffer[32];
  for (;;) {
    Packet packet = receive_packet(task.worker.channel.get(), buffer, false);
    if (packet.state == Packet::kClosed) task.progress.reset();
    if (packet.state != Packet::kWhole) return;
    auto outcome = outcome_in(packet);
    if (!outcome) {
      task.captured = true;
      if (!packet.descriptors.empty()) task.job.checkpoint = std::move(packet.descriptors.front());
      continue;
    }
    const bool is_filed = outcome->is_filed;
    tell(task, *std::move(outcome));
    task.filed = true;
    task.job.checkpoint.reset();
    task.deadline.reset();
    // -XX:OnError may keep a VM for as long as it likes.
    if (!task.job.has_epilogue() || task.epilogue) set_deadline(task, kFilingTime);
    if (is_filed && !task.job.event.hold) on_filed_();
  }
}

void WorkerPool::conclude(Client& client, Epilogue epilogue) {
  const auto task = std::ranges::find_if(tasks_, [&](const Task& candidate) {
    return candidate.client.get() == &client && candidate.job.has_epilogue();
  });
  if (task != tasks_.end() && task->epilogue) return;
  // A worker that is free releases the client itself, having got ready to free its memory.
  const bool is_ours_to_release =
      task == tasks_.end() ||
      (!task->filed && task->job.release().on(Release::Event::kFarewell) != Release::Action::kKeep);
  if (epilogue.farewell && is_ours_to_release) client.region().release();
  if (task == tasks_.end()) return;
  task->epilogue = std::move(epilogue);
  if (task->worker.pid != 0) send_epilogue(task->worker.channel.get(), *task->epilogue);
  if (task->filed) set_deadline(*task, kFilingTime);
}

void WorkerPool::reaped(pid_t pid, int status) {
  if (pid == spare_.pid) {
    // If it was the rehearsal that killed it, it would kill the next one too.
    rehearses_ = false;
    spare_ = {};
    dispatch();
  }
  const auto task =
      std::ranges::find(tasks_, pid, [](const Task& candidate) { return candidate.worker.pid; });
  if (task == tasks_.end()) return;
  read_progress(*task);
  task->worker.pid = 0;
  if (status == 0 && task->filed) return finish(*task);
  if (!task->overrun.empty()) return fail(*task, task->overrun);
  const char* signal = WIFSIGNALED(status) ? sigabbrev_np(WTERMSIG(status)) : nullptr;
  fail(*task, signal != nullptr ? fmt::format("the capture process died of SIG{}", signal)
                                : "the capture process failed");
}

void WorkerPool::fail(Task& task, const std::string& why) {
  if (task.worker.pid != 0) kill(task.worker.pid, SIGKILL);
  Job& job = task.job;
  job.client_has_left = !job.event.request || !awaits_release(*task.client, job);
  const auto method = next_method(job);
  if (task.filed || !method) {
    log_line(fmt::format("report {} {}: {}", task.job.id, task.filed ? "may lack parts" : "is lost",
                         why));
    return finish(task);
  }
  job.method = *method;
  if (job.earlier_failure.empty()) job.earlier_failure = why;
  task.overrun.clear();
  task.captured = false;
  task.progress.reset();
  task.deadline.reset();
  task.worker = {};
  dispatch();
}

void WorkerPool::finish(Task& task) {
  if (task.job.event.request && awaits_release(*task.client, task.job)) {
    task.client->region().release();
  }
  tell(task, {});
  const bool amended = task.job.has_epilogue() || task.job.event.hold;
  tasks_.remove_if([&](const Task& other) { return &other == &task; });
  if (amended) on_filed_();
  dispatch();
}

}  // namespace epitaph
