#include "handler/daemon/deaths.h"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>

namespace epitaph {
namespace {

using namespace std::chrono_literals;

// Longer than a helper's end can go unnoticed.
constexpr auto kMemory = 15s;
constexpr size_t kMostRemembered = 4096;
// In which a wrapper such as `timeout` dies of its child's signal.
constexpr auto kEchoTime = 5s;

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

void Deaths::service_ended(const std::shared_ptr<Client>& client, std::optional<int> wait_status) {
  if (wait_status && !WIFSIGNALED(*wait_status)) return;
  const MemoryFacts memory = client->memory();
  const auto& region = client->shared_region();
  const Death death =
      death_of(ServiceEnd{.ending = region ? region->ending() : handoff::Ending::kUnmarked,
                          .is_origin = client->role() == handoff::Role::kOrigin,
                          .wait_status = wait_status,
                          .oom_kill = client->ended_for_memory(memory),
                          .follows_a_crash = !crash_echoes_.passed()});
  if (death != Death::kNone && region && region->ending() == handoff::Ending::kPassedOn) {
    wrapper_echoes_ = Deadline::after(kEchoTime);
  }
  client->follow_exec();
  file(client, death, wait_status ? WTERMSIG(*wait_status) : 0, memory);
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
  file(client, death_of(end), end.signal, memory);
}

void Deaths::file(const std::shared_ptr<Client>& client, Death death, int signal,
                  const MemoryFacts& memory) {
  if (death == Death::kNone) return;
  if ((death == Death::kKilled || death == Death::kVanished) &&
      !client->oom_error_echoes.passed()) {
    return;
  }
  if (death == Death::kOomKilled) {
    for_each_client_([&](Client& other) { other.discount_oom_kill(*client, memory); });
  }
  crash_echoes_ = Deadline::after(kEchoTime);
  workers_.submit(client, {.death = death, .death_signal = signal, .memory = memory});
}

}  // namespace epitaph
