#include "handler/daemon/deaths.h"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "handler/region/contents.h"

namespace epitaph {
namespace {

using namespace std::chrono_literals;

// Longer than a helper's end can go unnoticed.
constexpr auto kMemory = 15s;
constexpr size_t kMostRemembered = 4096;
// In which a wrapper such as `timeout` dies of its child's signal.
constexpr auto kEchoTime = 5s;

// In which a start script tidies up, before it ends with its child's status.
constexpr auto kCleanUpTime = 60s;
// Go's status for one.
constexpr int kPanic = 2;
// In which it runs the deferred calls and prints the stacks. A later panic has another reason.
constexpr auto kPanicTime = 2s;

bool may_be_script(const Client& client) {
  return client.role() == handoff::Role::kOrigin && !client.has_vm();
}

bool may_be_same(int64_t start_tick, int64_t other) {
  return start_tick == 0 || other == 0 || start_tick == other;
}

}  // namespace

void Deaths::remember(std::deque<Recent>& list, pid_t pid, int64_t start_tick) {
  while (!list.empty() && (list.size() >= kMostRemembered || list.front().forgotten.passed())) {
    list.pop_front();
  }
  list.push_back({pid, start_tick, Deadline::after(kMemory)});
}

bool Deaths::is_among(const std::deque<Recent>& list, pid_t pid, int64_t start_tick) {
  return std::ranges::any_of(list, [&](const Recent& recent) {
    return recent.pid == pid && may_be_same(recent.start_tick, start_tick) &&
           !recent.forgotten.passed();
  });
}

void Deaths::note_announced_kill(pid_t target) { remember(kills_, target, 0); }

void Deaths::note_done(const Client& client, bool crashed) {
  remember(clients_, client.subject().facts.pid, client.start_tick());
  if (crashed) crash_echoes_ = Deadline::after(kEchoTime);
}

bool Deaths::has_said_hello(const Client& helper) const {
  const pid_t pid = helper.subject().facts.pid;
  bool found = is_among(clients_, pid, helper.start_tick());
  for_each_client_([&](const Client& client) {
    found |= client.shared_region() && client.subject().facts.pid == pid &&
             may_be_same(client.start_tick(), helper.start_tick());
  });
  return found;
}

bool Deaths::wants_exit_record(const Client& client) const {
  const auto& region = client.shared_region();
  return records_exits_ && !client.has_exit_request && client.stop_time_us == 0 &&
         !(region && region->declines_exit_record());
}

void Deaths::note_record(const Client& client) {
  if (records_.size() == kMostRemembered) records_.pop_front();
  std::erase_if(records_, [](const Record& record) { return record.forgotten.passed(); });
  records_.push_back({client.origin, client.subject().facts.pid, client.start_tick(),
                      Deadline::after(kCleanUpTime)});
}

bool Deaths::passes_on_status(const Client& client) const {
  return may_be_script(client) && std::ranges::any_of(records_, [&](const Record& record) {
           if (record.forgotten.passed()) return false;
           // A restart in a container has the same pid, and a crash handler's exec the same start.
           if (record.pid == client.subject().facts.pid) {
             return record.start_tick != 0 && record.start_tick == client.start_tick();
           }
           return client.origin == 0 || record.origin == client.origin;
         });
}

bool Deaths::admits(Client& client, const ClientRequest& request) {
  using handoff::Cause;
  const Cause cause = request.raw.cause;
  // One that could not size its region has written to it only since its hello.
  client.origin = client.region().origin();
  if (cause == Cause::kGoFault) {
    client.go_fault_echoes = Deadline::after(kPanicTime);
    return wants_exit_record(client) && !client.story.is_filed;
  }
  if (cause == Cause::kExit) {
    const bool is_wanted = wants_exit_record(client) && is_bad_status(request.raw.exit_status);
    client.has_exit_request = true;
    if (!is_wanted || passes_on_status(client)) return false;
  }
  if (cause != Cause::kSnapshot) note_record(client);
  return true;
}

void Deaths::file_waiting_exits() {
  for (const auto& [client, end] : std::exchange(waiting_exits_, {})) {
    if (!passes_on_status(*client)) file(client, end);
  }
}

void Deaths::service_ended(const std::shared_ptr<Client>& client, std::optional<int> wait_status) {
  if (client->hang_watch) client->hang_watch->stop();
  const auto& region = client->shared_region();
  const bool has_exited = wait_status && !WIFSIGNALED(*wait_status);
  const std::optional<int> told_code = region ? exit_code(*region) : std::nullopt;
  Job::Event end = {.death_signal = wait_status && !has_exited ? WTERMSIG(*wait_status) : 0,
                    .exit_code = has_exited    ? WEXITSTATUS(*wait_status)
                                 : wait_status ? std::nullopt
                                               : told_code};
  if (end.exit_code != 0) end.memory = client->memory();
  end.death = death_of(ServiceEnd{.ending = region ? region->ending() : handoff::Ending::kUnmarked,
                                  .is_origin = client->role() == handoff::Role::kOrigin,
                                  .wait_status = wait_status,
                                  .oom_kill = client->ended_for_memory(end.memory),
                                  .follows_a_crash = !crash_echoes_.passed(),
                                  .told_to_stop = client->stop_time_us != 0,
                                  .exit_code = told_code,
                                  .wants_exit_record = wants_exit_record(*client)});
  if (end_story(client, end) || end.death == Death::kNone) return;
  if (region && region->ending() == handoff::Ending::kPassedOn) {
    wrapper_echoes_ = Deadline::after(kEchoTime);
  }
  client->follow_exec();
  if (end.death == Death::kExit && may_be_script(*client)) {
    waiting_exits_.emplace_back(client, end);
  } else {
    file(client, end);
  }
}

// Returns whether the end has gone into a report that was begun while the client lived.
bool Deaths::end_story(const std::shared_ptr<Client>& client, Job::Event end) {
  const bool was_stuck = client->hang_watch && client->hang_watch->is_stuck();
  // These have causes of their own.
  const bool is_own = end.death == Death::kOomKilled || end.death == Death::kSignal;
  const bool has_panicked = !client->go_fault_echoes.passed() && wants_exit_record(*client) &&
                            end.death_signal == 0 && end.exit_code.value_or(kPanic) == kPanic;
  if (is_own || (!was_stuck && !has_panicked)) return false;
  end.ends_story = true;
  if (end.death == Death::kNone) end.death = Death::kExit;
  note_record(*client);
  workers_.submit(client, end);
  return true;
}

void Deaths::helper_killed(const std::shared_ptr<Client>& client, pid_t group, HelperEnd end) {
  if (has_said_hello(*client)) return;
  const MemoryFacts memory = client->memory();
  end.killed_on_purpose = is_among(kills_, client->subject().facts.pid, 0) ||
                          is_among(kills_, -group, 0) || is_among(kills_, -1, 0);
  end.oom_kill = client->ended_for_memory(memory);
  const bool passes_on = is_among(kills_, client->subject().facts.pid, 0);
  end.follows_a_crash =
      end.is_worker ? passes_on && !crash_echoes_.passed() : !wrapper_echoes_.passed();
  const Job::Event death = {.death = death_of(end), .death_signal = end.signal, .memory = memory};
  if (!end_story(client, death)) file(client, death);
}

void Deaths::file(const std::shared_ptr<Client>& client, const Job::Event& end) {
  const Death death = end.death;
  if (death == Death::kNone) return;
  if ((death == Death::kKilled || death == Death::kVanished) &&
      !client->oom_error_echoes.passed()) {
    return;
  }
  if (death == Death::kOomKilled) {
    for_each_client_([&](Client& other) { other.discount_oom_kill(*client, end.memory); });
  }
  if (death != Death::kExit) crash_echoes_ = Deadline::after(kEchoTime);
  note_record(*client);
  workers_.submit(client, end);
}

}  // namespace epitaph
