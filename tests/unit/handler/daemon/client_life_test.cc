#include "handler/daemon/client_life.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>
#include <sys/wait.h>

#include <csignal>

namespace epitaph {
namespace {

using handoff::Ending;
using enum ClientLife::Event;
using enum ClientLife::Stage;

ClientLife::Stage after(std::initializer_list<ClientLife::Event> events) {
  ClientLife life;
  for (const auto event : events) life.on(event);
  return life.stage();
}

TEST(ClientLife, AServiceIsJudgedAtItsEnd) {
  EXPECT_EQ(after({kHello}), kGreeting);
  EXPECT_EQ(after({kHello, kFactsRead, kProcessEnded}), kEnded);
  EXPECT_EQ(after({kHello, kFactsRead, kDisconnected, kProcessEnded}), kEnded);
}

TEST(ClientLife, NothingIsJudgedBeforeTheFactsAreKnown) {
  EXPECT_EQ(after({kHello, kProcessEnded}), kGreeting);
  EXPECT_EQ(after({kHello, kCrashRequest}), kGreeting);
}

TEST(ClientLife, AConnectionWithoutAHelloIsDropped) {
  EXPECT_EQ(after({kDisconnected}), kDone);
  EXPECT_EQ(after({kRetired}), kDone);
}

TEST(ClientLife, OneThatClosedItsDescriptorsCanStillCrash) {
  EXPECT_EQ(after({kHello, kFactsRead, kDisconnected, kCrashRequest}), kCrashed);
}

TEST(ClientLife, OnlyAnOriginIsFollowedPastAnExec) {
  EXPECT_EQ(after({kHello, kFactsRead, kDisconnected, kExecOfOrigin, kProcessEnded}), kEnded);
  EXPECT_EQ(after({kHello, kFactsRead, kDisconnected, kExec}), kDone);
}

// kEnded is the one stage at which a death is filed without a request.
RC_GTEST_PROP(ClientLife, NoOrderOfEventsFilesTwice, ()) {
  const auto events = *rc::gen::container<std::vector<int>>(
      rc::gen::resize(100, rc::gen::inRange(0, static_cast<int>(kRetired))));
  ClientLife life;
  int records = 0;
  for (const int event : events) {
    const bool was_done = life.is(kDone);
    const bool moved = life.on(static_cast<ClientLife::Event>(event));
    records += moved && (life.is(kCrashed) || life.is(kEnded));
    RC_ASSERT(!was_done || !moved);
  }
  RC_ASSERT(records <= 1);
  life.on(kRetired);
  RC_ASSERT(life.is(kDone));
}

TEST(ServiceEnd, TheWaitStatusDecides) {
  const auto death = [](int status, bool oom_kill = false) {
    return death_of(
        ServiceEnd{.ending = Ending::kRunning, .wait_status = status, .oom_kill = oom_kill});
  };
  EXPECT_EQ(death(W_EXITCODE(137, 0), true), Death::kNone);
  EXPECT_EQ(death(SIGTERM), Death::kNone);
  EXPECT_EQ(death(SIGQUIT), Death::kNone);
  EXPECT_EQ(death(SIGKILL), Death::kKilled);
  EXPECT_EQ(death(SIGKILL, true), Death::kOomKilled);
  for (const int signal : {SIGSEGV, SIGXCPU, SIGXFSZ}) EXPECT_EQ(death(signal), Death::kSignal);
}

TEST(ServiceEnd, WithoutAStatusTheClientsWordDecides) {
  EXPECT_EQ(death_of(ServiceEnd{.ending = Ending::kRunning}), Death::kVanished);
  EXPECT_EQ(death_of(ServiceEnd{.ending = Ending::kUnmarked}), Death::kNone);
  EXPECT_EQ(death_of(ServiceEnd{.ending = Ending::kUnmarked, .oom_kill = true}), Death::kOomKilled);
  EXPECT_EQ(death_of(ServiceEnd{.ending = Ending::kOrdinary, .oom_kill = true}), Death::kNone);
  EXPECT_EQ(death_of(ServiceEnd{.ending = Ending::kExec, .is_origin = true}), Death::kNone);
}

TEST(ServiceEnd, ABadStatusCountsUnlessItFollowsARequestToStop) {
  const auto exit_with = [](int code) {
    return ServiceEnd{.is_origin = true, .wait_status = W_EXITCODE(code, 0)};
  };
  for (const int code : {1, 137, 255}) EXPECT_EQ(death_of(exit_with(code)), Death::kExit);
  for (const int code : {0, 130, 141, 143}) EXPECT_EQ(death_of(exit_with(code)), Death::kNone);
  ServiceEnd end = exit_with(1);
  end.told_to_stop = true;
  EXPECT_EQ(death_of(end), Death::kNone);
  end = exit_with(1);
  end.wants_exit_record = false;
  EXPECT_EQ(death_of(end), Death::kNone);
  EXPECT_EQ(death_of(ServiceEnd{.ending = Ending::kOrdinary, .exit_code = 3}), Death::kExit);
  EXPECT_EQ(death_of(ServiceEnd{.ending = Ending::kRunning, .told_to_stop = true}), Death::kKilled);
}

TEST(ServiceEnd, AnOriginsNextProgramIsTheSameService) {
  ServiceEnd end = {.ending = Ending::kExec, .is_origin = true, .wait_status = SIGSEGV};
  EXPECT_EQ(death_of(end), Death::kSignal);
  end.is_origin = false;
  EXPECT_EQ(death_of(end), Death::kNone);
}

TEST(ServiceEnd, AWrapperAddsARecordOnlyIfItsChildHasNone) {
  ServiceEnd end = {.ending = Ending::kPassedOn, .wait_status = SIGSEGV};
  EXPECT_EQ(death_of(end), Death::kSignal);
  end.follows_a_crash = true;
  EXPECT_EQ(death_of(end), Death::kNone);
}

TEST(HelperEnd, AKillCountsOnlyOnEvidence) {
  EXPECT_EQ(death_of(HelperEnd{.signal = SIGKILL}), Death::kNone);
  EXPECT_EQ(death_of(HelperEnd{.signal = SIGKILL, .seen_by_parent = true}), Death::kKilled);
  EXPECT_EQ(death_of(HelperEnd{.signal = SIGKILL, .is_daemon = true}), Death::kKilled);
  EXPECT_EQ(death_of(HelperEnd{.signal = SIGKILL, .oom_kill = true}), Death::kOomKilled);
  EXPECT_EQ(
      death_of(HelperEnd{.signal = SIGKILL, .seen_by_parent = true, .killed_on_purpose = true}),
      Death::kNone);
  EXPECT_EQ(death_of(HelperEnd{.signal = SIGPIPE, .oom_kill = true}), Death::kNone);
}

TEST(HelperEnd, AFaultCountsIfNoClientCouldHaveReportedIt) {
  EXPECT_EQ(death_of(HelperEnd{.signal = SIGSEGV}), Death::kSignal);
  EXPECT_EQ(death_of(HelperEnd{.signal = SIGSEGV, .has_client = true}), Death::kNone);
  EXPECT_EQ(death_of(HelperEnd{.signal = SIGSEGV, .is_worker = true, .has_client = true}),
            Death::kSignal);
  EXPECT_EQ(death_of(HelperEnd{.signal = SIGSEGV, .follows_a_crash = true}), Death::kNone);
}

}  // namespace
}  // namespace epitaph
