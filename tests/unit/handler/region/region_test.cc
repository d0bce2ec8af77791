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
using v1::Report;

constexpr int kAllSeals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;

Result<SharedRegion> open_region(size_t size = sizeof(Region), int seals = kAllSeals) {
  const UniqueFd fd(memfd_create("region", MFD_ALLOW_SEALING));
  EXPECT_EQ(ftruncate(fd.get(), size), 0);
  EXPECT_EQ(fcntl(fd.get(), F_ADD_SEALS, seals), 0);
  return SharedRegion::open(fd.get());
}

Region& as_client(const SharedRegion& shared) { return const_cast<Region&>(shared.raw()); }

TEST(SharedRegion, RefusesWhatCouldFaultInTheHandler) {
  EXPECT_TRUE(open_region());
  EXPECT_FALSE(open_region(4096));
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

TEST(SharedRegion, TellsADeathFromAnOrdinaryEnd) {
  const SharedRegion shared = *open_region();
  EXPECT_EQ(shared.death(std::nullopt, false), Death::kNone);
  EXPECT_EQ(shared.death(SIGTERM, false), Death::kNone);
  EXPECT_EQ(shared.death(137 << 8, true), Death::kNone);
  EXPECT_EQ(shared.death(SIGKILL, false), Death::kKilled);
  EXPECT_EQ(shared.death(SIGKILL, true), Death::kOomKilled);
  EXPECT_EQ(shared.death(SIGSEGV, false), Death::kSignal);
  as_client(shared).ending = handoff::Ending::kRunning;
  EXPECT_EQ(shared.death(std::nullopt, false), Death::kVanished);
  as_client(shared).ending = handoff::Ending::kOrdinary;
  EXPECT_EQ(shared.death(std::nullopt, true), Death::kNone);
  EXPECT_EQ(shared.death(SIGSEGV, false), Death::kNone);
}

// Small words pass more of the checks than random ones do.
RC_GTEST_PROP(Contents, NoiseGivesAReportThatParses, (uint32_t seed)) {
  SharedRegion shared = *open_region();
  std::minstd_rand random(seed);
  auto* words = reinterpret_cast<uint32_t*>(&as_client(shared));
  for (const size_t start : {size_t{0}, offsetof(Region, breadcrumbs), offsetof(Region, ranges),
                             offsetof(Region, scoped), offsetof(Region, blobs)}) {
    for (size_t n = 0; n < 2048; ++n)
      words[start / 4 + n] = random() % 4 != 0 ? random() % 5 : random();
  }
  as_client(shared).scoped_count %= 64;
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
