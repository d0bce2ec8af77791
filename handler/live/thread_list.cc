#include "handler/live/thread_list.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "handler/live/proc_files.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

using State = Tracee::State;

// Each round leaves fewer threads that can start others.
constexpr int kMaxRounds = 16;
constexpr size_t kMaxListedTids = 8;

// What the kernel knows of a thread that is blocked: "NUMBER ARGUMENTS... SP PC".
std::optional<Registers> registers_of_blocked(int tasks, pid_t tid) {
  const std::string text = read_text(tasks, std::to_string(tid) + "/syscall");
  const auto numbers = numbers_in(std::string_view(text).substr(text.starts_with('-')));
  if (numbers.size() < 3 || numbers.back() == 0) return std::nullopt;
  Registers registers(kHostCpu, Address(numbers.back()), Address(numbers.end()[-2]));
  // The call's number and first arguments show which mutex it sleeps on.
  constexpr std::array<unsigned, 5> kX86{0, 5, 4, 1, 10};
  constexpr std::array<unsigned, 5> kArm{8, 0, 1, 2, 3};
  for (size_t at = 0; !is_ppc64(kHostCpu) && numbers.size() == 9 && at < kX86.size(); ++at) {
    registers.set((kHostCpu == Cpu::kX86_64 ? kX86 : kArm)[at], numbers[at]);
  }
  return registers;
}

size_t thread_count(int tasks) {
  struct stat status{};
  return fstat(tasks, &status) == 0 ? status.st_nlink - 2 : 0;
}

}  // namespace

void ThreadList::stop(std::span<const WaitingThread> waiting, Deadline deadline) {
  if (!names_.empty()) names_.back().cancel();
  std::unordered_map<int32_t, const WaitingThread*> unlisted;
  for (const WaitingThread& thread : waiting) unlisted[thread.tid] = &thread;
  const auto take_waiting_from = [&](size_t first) {
    for (size_t index = first; index < threads_.size() && !unlisted.empty(); ++index) {
      const auto entry = unlisted.extract(threads_[index].tid);
      if (!entry) continue;
      threads_[index].registers = entry.mapped()->registers;
      threads_[index].interrupted = entry.mapped()->interrupted;
      states_[index].waiting = true;
    }
  };
  take_waiting_from(0);

  for (int round = 0; round < kMaxRounds && (round == 0 || !deadline.passed()); ++round) {
    std::vector<pid_t> known = tids();
    std::ranges::sort(known);
    const size_t first = threads_.size();
    const std::vector<pid_t> listed = list_numbers(tasks_.get());
    threads_.reserve(listed.size());
    for (const pid_t tid : listed) {
      if (!std::ranges::binary_search(known, tid)) add(tid, own_tid(tid));
    }
    if (threads_.size() == first) break;
    take_waiting_from(first);
    trace_from(first, deadline);
    const size_t still = std::ranges::count_if(
        states_, [](const Task& task) { return task.waiting || task.state == State::kStopped; });
    if (still == thread_count(tasks_.get())) break;
  }

  const size_t first = threads_.size();
  for (const auto& [tid, thread] : unlisted) add(0, tid);
  take_waiting_from(first);
  drop_gone();
  if (std::ranges::none_of(states_, [](const Task& task) { return task.is(State::kRefused); })) {
    refusal_.clear();
  }
}

void ThreadList::list_running() {
  for (const pid_t tid : list_numbers(tasks_.get())) {
    const int32_t own = own_tid(tid);
    if (own != 0 && running_.emplace(own, tid).second) add(tid, own);
  }
  names_.emplace_back(tasks_.get(), tids());
}

std::optional<Registers> ThreadList::registers_now(int32_t own_tid) const {
  const auto found = running_.find(own_tid);
  return found == running_.end() ? std::nullopt : registers_of_blocked(tasks_.get(), found->second);
}

void ThreadList::add(pid_t tid, int32_t own_tid) {
  threads_.push_back({own_tid});
  states_.push_back({tid});
}

int32_t ThreadList::own_tid(pid_t tid) const {
  if (!nested_) return tid;
  const std::string status = read_text(tasks_.get(), std::to_string(tid) + "/status");
  const auto tids = numbers_in(line_after(status, "NSpid:"));
  return tids.empty() ? 0 : static_cast<int32_t>(tids.back());
}

void ThreadList::trace_from(size_t first, Deadline deadline) {
  std::vector<Tracee> tracees;
  for (size_t index = first; index < threads_.size(); ++index) {
    if (states_[index].waiting) continue;
    tracees.push_back(
        {states_[index].tid, &threads_[index].registers, pid_ ? State::kGone : State::kRefused});
  }
  if (pid_) tracer_->stop(pid_, tasks_.get(), tracees, deadline);
  auto tracee = tracees.begin();
  for (size_t index = first; index < threads_.size(); ++index) {
    if (!states_[index].waiting) record_outcome(*tracee++, index);
  }
}

void ThreadList::record_outcome(const Tracee& tracee, size_t index) {
  states_[index].state = tracee.state;
  if (tracee.state == State::kStopped || tracee.state == State::kGone) return;
  threads_[index].registers = registers_of_blocked(tasks_.get(), tracee.tid);
  running_.emplace(threads_[index].tid, tracee.tid);
  if (tracee.state != State::kRefused) return;
  // ptrace refuses a thread that has ended, too.
  const char state = threads_[index].registers ? 'S' : state_of(tasks_.get(), tracee.tid);
  if (state == 'Z' || state == 'X' || state == '\0') {
    states_[index].state = State::kGone;
  } else if (refusal_.empty()) {
    refusal_ = explain_refusal(tracee);
  }
}

std::string ThreadList::explain_refusal(const Tracee& tracee) const {
  if (!pid_) return "the process is outside the handler's PID namespace";
  const uint64_t tracer =
      number_after(read_text(tasks_.get(), std::to_string(tracee.tid) + "/status"), "TracerPid:");
  if (tracer == 0) return "ptrace was refused: " + std::generic_category().message(tracee.error);
  return fmt::format("it is being traced by {} (pid {})",
                     trimmed(read_text(AT_FDCWD, fmt::format("/proc/{}/comm", tracer))), tracer);
}

void ThreadList::drop_gone() {
  size_t kept = 0;
  for (size_t index = 0; index < threads_.size(); ++index) {
    if (states_[index].is(State::kGone)) continue;
    if (kept != index) {
      threads_[kept] = threads_[index];
      states_[kept] = states_[index];
    }
    ++kept;
  }
  threads_.resize(kept);
  states_.resize(kept);
}

void ThreadList::read_names_ahead(std::function<void()> first) {
  ThreadNames& names = names_.emplace_back(tasks_.get(), tids());
  if (!tracer_->has_thread()) return first();
  tracer_->run_aside([&names, first = std::move(first)] {
    first();
    names.read_ahead();
  });
}

void ThreadList::as_tracer_of(int32_t own_tid, const std::function<void(pid_t)>& job) {
  const size_t index = std::ranges::find(threads_, own_tid, &Thread::tid) - threads_.begin();
  if (index == threads_.size() || !states_[index].is(State::kStopped)) return;
  tracer_->run([&] { job(states_[index].tid); });
}

std::vector<pid_t> ThreadList::tids() const {
  std::vector<pid_t> all;
  all.reserve(states_.size());
  for (const Task& task : states_) all.push_back(task.tid);
  return all;
}

Deadline::Clock::time_point ThreadList::release() {
  if (!names_.empty()) names_.back().cancel();
  return tracer_->release();
}

std::vector<Lack> ThreadList::lacks() const {
  std::vector<Lack> lacks;
  const auto add_lack = [&](State state, const std::string& why) {
    std::string tids;
    size_t count = 0;
    for (size_t index = 0; index < threads_.size(); ++index) {
      if (!states_[index].is(state) || ++count > kMaxListedTids) continue;
      tids += fmt::format("{}{}", count > 1 ? ", " : "", threads_[index].tid);
    }
    if (count > kMaxListedTids) tids += fmt::format(" and {} more", count - kMaxListedTids);
    if (count > 0) {
      lacks.push_back({fmt::format("registers of thread{} {}", count > 1 ? "s" : "", tids), why});
    }
  };
  add_lack(State::kRefused, "not stopped, because " + refusal_);
  add_lack(State::kUnstopped, "did not stop in time, as in an uninterruptible wait");
  if (std::ranges::any_of(threads_, [&](const Thread& thread) {
        return !thread.registers && states_[&thread - threads_.data()].is(State::kStopped);
      })) {
    lacks.push_back({"registers", "the process is not a 64-bit one, or was killed meanwhile"});
  }
  if (!tasks_) lacks.push_back({"other threads", "the process's /proc directory is out of reach"});
  return lacks;
}

}  // namespace epitaph
