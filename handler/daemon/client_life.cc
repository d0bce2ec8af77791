#include "handler/daemon/client_life.h"

#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

namespace epitaph {
namespace {

using handoff::Ending;
using Event = ClientLife::Event;
using Stage = ClientLife::Stage;

struct Transition {
  Stage from;
  Event event;
  Stage to;
};

constexpr Transition kTransitions[] = {
    {Stage::kConnected, Event::kHello, Stage::kGreeting},
    {Stage::kConnected, Event::kDisconnected, Stage::kDone},
    {Stage::kConnected, Event::kRelay, Stage::kRelaying},
    {Stage::kRelaying, Event::kDisconnected, Stage::kDone},
    {Stage::kGreeting, Event::kFactsRead, Stage::kRunning},
    {Stage::kRunning, Event::kDisconnected, Stage::kDetached},
    {Stage::kRunning, Event::kCrashRequest, Stage::kCrashed},
    {Stage::kRunning, Event::kProcessEnded, Stage::kEnded},
    {Stage::kDetached, Event::kCrashRequest, Stage::kCrashed},
    {Stage::kDetached, Event::kExecOfOrigin, Stage::kExeced},
    {Stage::kDetached, Event::kExec, Stage::kDone},
    {Stage::kDetached, Event::kProcessEnded, Stage::kEnded},
    {Stage::kExeced, Event::kProcessEnded, Stage::kEnded},
    {Stage::kCrashed, Event::kExecOfOrigin, Stage::kDone},
    {Stage::kCrashed, Event::kExec, Stage::kDone},
    {Stage::kCrashed, Event::kProcessEnded, Stage::kDone},
};

// Those that dump core, but for SIGQUIT, which people send.
bool is_fatal(int signal) {
  constexpr std::array kFatal = {SIGABRT, SIGBUS,  SIGFPE,  SIGILL, SIGSEGV,
                                 SIGSYS,  SIGTRAP, SIGXCPU, SIGXFSZ};
  return std::ranges::count(kFatal, signal) > 0;
}

}  // namespace

bool ClientLife::on(Event event) {
  if (event == Event::kRetired) return std::exchange(stage_, Stage::kDone) != Stage::kDone;
  for (const Transition& transition : kTransitions) {
    if (transition.from != stage_ || transition.event != event) continue;
    stage_ = transition.to;
    return true;
  }
  return false;
}

bool is_bad_status(int exit_code) {
  constexpr std::array kGood = {0, 128 + SIGHUP, 128 + SIGINT, 128 + SIGPIPE, 128 + SIGTERM};
  return std::ranges::count(kGood, exit_code) == 0;
}

Death death_of(const ServiceEnd& end) {
  if (end.ending == Ending::kReplaced || (end.ending == Ending::kExec && !end.is_origin) ||
      (end.ending == Ending::kPassedOn && end.follows_a_crash)) {
    return Death::kNone;
  }
  const auto exit_with = [&](int code) {
    const bool is_wanted =
        end.wants_exit_record && !end.told_to_stop && (end.is_origin || end.exit_code);
    return is_wanted && is_bad_status(code) ? Death::kExit : Death::kNone;
  };
  if (end.wait_status) {
    if (!WIFSIGNALED(*end.wait_status)) return exit_with(WEXITSTATUS(*end.wait_status));
    const int signal = WTERMSIG(*end.wait_status);
    if (signal == SIGKILL) return end.oom_kill ? Death::kOomKilled : Death::kKilled;
    return is_fatal(signal) ? Death::kSignal : Death::kNone;
  }
  if (end.ending == Ending::kOrdinary && end.exit_code) return exit_with(*end.exit_code);
  if (end.ending != Ending::kRunning && end.ending != Ending::kUnmarked) return Death::kNone;
  if (end.oom_kill) return Death::kOomKilled;
  if (end.ending != Ending::kRunning) return Death::kNone;
  // What follows an unheeded SIGTERM is SIGKILL.
  return end.told_to_stop ? Death::kKilled : Death::kVanished;
}

Death death_of(const HelperEnd& end) {
  if (end.signal == SIGKILL) {
    if (end.oom_kill) return Death::kOomKilled;
    if (end.killed_on_purpose) return Death::kNone;
    // A parent without the hooks, such as Go's runtime, may have killed it.
    return end.seen_by_parent || end.is_daemon ? Death::kKilled : Death::kNone;
  }
  // Any other program with the client has reported its own fault, or passes on its child's.
  const bool unheard = (end.is_worker || !end.has_client) && !end.follows_a_crash;
  return is_fatal(end.signal) && unheard ? Death::kSignal : Death::kNone;
}

}  // namespace epitaph
