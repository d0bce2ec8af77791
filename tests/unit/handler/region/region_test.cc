#include <fcntl.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>
#include <sys/mman.h>

#include <csignal>
#include <random>

#include "epitaph/v1/report.pb.h"
#include "handler/region/contents.h"
#include "handler/region/vm_message.h"
#include "schema/base/unique_fd.h"

namespace epitaph {
namespace {

using handoff::Region;
using handoff::State;
using v1::Report;

constexpr int kAllSeals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;

UniqueFd make_file(size_t size, int seals = 0) {
  UniqueFd fd(memfd_create("region", MFD_ALLOW_SEALING));
  EXPECT_EQ(ftruncate(fd.get(), size), 0);
  EXPECT_EQ(fcntl(fd.get(), F_ADD_SEALS, seals), 0);
  return fd;
}

Result<SharedRegion> open_region(size_t size = sizeof(Region), int seals = kAllSeals) {
  return SharedRegion::open(make_file(size, seals).get());
}

Region& as_client(const SharedRegion& shared) { return const_cast<Region&>(shared.raw()); }

TEST(SharedRegion, RefusesWhatCouldFaultInTheHandler) {
  EXPECT_TRUE(open_region());
  EXPECT_TRUE(open_region(0, 0));
  EXPECT_FALSE(open_region(4096));
  EXPECT_FALSE(open_region(4096, 0));
  EXPECT_FALSE(open_region(sizeof(Region), F_SEAL_GROW | F_SEAL_SEAL));
}

TEST(SharedRegion, ReleasesAMalformedRequest) {
  SharedRegion shared = *open_region();
  EXPECT_FALSE(shared.accept());
  EXPECT_EQ(shared.turn(), handoff::Turn::kIdle);
  as_client(shared).turn = handoff::Turn::kRequested;
  EXPECT_FALSE(shared.accept());
  EXPECT_EQ(shared.turn(), handoff::Turn::kReleased);
}

TEST(SharedRegion, TakesEachPieceOfNewsOnce) {
  SharedRegion shared = *open_region();
  handoff::Children& children = as_client(shared).children;
  children.forked.slots[3] = 77;
  children.killed.slots[0] = 78 << handoff::Children::kSignalBits | SIGKILL;
  const ChildNews news = shared.take_child_news();
  EXPECT_EQ(news.forked, std::vector{77});
  EXPECT_EQ(news.killed, (std::vector{std::pair(78, SIGKILL)}));
  EXPECT_FALSE(news.has_more);

  children.forked.slots[4] = handoff::Ring::kComing;
  EXPECT_TRUE(shared.take_child_news().has_more);
  EXPECT_TRUE(shared.take_child_news().forked.empty());
}

// Small words pass more of the checks than random ones do.
RC_GTEST_PROP(Contents, NoiseGivesAReportThatParses, (uint32_t seed)) {
  SharedRegion shared = *open_region();
  std::minstd_rand random(seed);
  shared.open_state(make_file(sizeof(State)).get());
  auto& state = const_cast<State&>(*shared.state());
  for (void* part : std::initializer_list<void*>{&as_client(shared), &state, state.breadcrumbs,
                                                 state.ranges, state.scoped, state.blobs}) {
    for (uint32_t& word : std::span(static_cast<uint32_t*>(part), 2048)) {
      word = random() % 4 != 0 ? random() % 5 : random();
    }
  }
  state.scoped_count %= 64;
  Report report;
  if (const auto request = shared.request()) add_cause(*request, report);
  add_state(shared, nullptr, report);
  add_blobs(shared, report);
  RC_ASSERT(Report().ParseFromString(report.SerializeAsString()));
}

std::pair<Report::Kind, std::string> read(const std::string& printed) {
  Report report;
  add_vm_message(printed, report);
  return {report.kind(), report.message()};
}

TEST(VmMessage, TakesTheReasonWithoutThePid) {
  const std::string banner =
      "#\n# A fatal error has been detected by the Java Runtime Environment:\n#\n";
  EXPECT_EQ(
      read(banner + "#  Internal Error (a.cpp:1), pid=7, tid=8\n#  guarantee(x) failed: y\n#\n"),
      std::pair(Report::INTERNAL_ERROR,
                std::string("Internal Error (a.cpp:1): guarantee(x) failed: y")));
  EXPECT_EQ(read(banner + "#  SIGBUS (0x7) at pc=0x1, pid=7, tid=8\n").first, Report::SIGNAL);
  EXPECT_EQ(read("FATAL ERROR in native method: OutOfMemory encountered\n").first,
            Report::INTERNAL_ERROR);
}

}  // namespace
}  // namespace epitaph
