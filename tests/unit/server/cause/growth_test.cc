#include <gmock/gmock.h>

#include "server/cause/cause.h"
#include "tests/support/report_text.h"

namespace epitaph {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr uint64_t kMiB = 1 << 20;

// In 4 minutes the part grew from 12 MiB until it and 90 MiB of malloc filled a limit of 400 MiB.
v1::Report killed(const std::string& part, const std::string& jvm) {
  return report_from(fmt::format(
      R"(kind: OOM_KILLED jvm {{ {1} }} memory {{ grew: "{0}" cgroup_limit_bytes: {2}
         cgroup_peak_bytes: {2} parts {{ {0}: {4} malloc: {5} }}
         history {{ time_us: 1 parts {{ {0}: {3} }} }} history {{ time_us: 60000001 parts {{ {0}: {3} }} }}
         history {{ time_us: 300000001 parts {{ {0}: {4} }} }} }})",
      part, jvm, 400 * kMiB, 12 * kMiB, 310 * kMiB, 90 * kMiB));
}

LikelyCause cause_of(const v1::Report& report) {
  return likely_cause(report).value_or(LikelyCause{});
}

TEST(Growth, IsTimedFromWhenItBegan) {
  const LikelyCause cause = cause_of(killed("direct_buffers", "max_direct_bytes: 1073741824"));
  EXPECT_EQ(cause.summary, "Direct buffers grew from 12.0 MiB to 310.0 MiB in 4 min.");
  EXPECT_THAT(cause.next_step, HasSubstr("-XX:MaxDirectMemorySize=250m"));
}

TEST(Growth, AHeapsNextStepUsesTheOptionThatSizedIt) {
  const LikelyCause by_size =
      cause_of(killed("java_heap", R"(max_heap_bytes: 1073741824 options: "-Xmx1g")"));
  EXPECT_EQ(by_size.summary, "-Xmx of 1.0 GiB cannot fit a limit of 400.0 MiB.");
  EXPECT_EQ(by_size.next_step, "Set -Xmx250m, or raise the limit to 1.3 GiB.");

  const LikelyCause by_share = cause_of(
      killed("java_heap", R"(max_heap_bytes: 377487360 options: "-XX:MaxRAMPercentage=90")"));
  EXPECT_EQ(
      by_share.summary,
      "A Java heap of 360.0 MiB, with 90.0 MiB outside the heap, cannot fit a limit of 400.0 MiB.");
  EXPECT_THAT(by_share.next_step, HasSubstr("-XX:MaxRAMPercentage to 62,"));
}

TEST(Growth, ACapThatIsSetAlreadyIsNotAdvised) {
  EXPECT_THAT(cause_of(killed("metaspace", "")).next_step, HasSubstr("MaxMetaspaceSize=250m"));
  EXPECT_THAT(cause_of(killed("metaspace", "max_metaspace_bytes: 1000000")).next_step,
              Not(HasSubstr("MaxMetaspaceSize")));
}

TEST(Growth, OthersInTheCgroupAreNamed) {
  v1::Report report = killed("java_heap", "");
  report.mutable_memory()->set_resident_bytes(100 * kMiB);
  report.mutable_memory()->set_cgroup_usage_bytes(399 * kMiB);
  EXPECT_THAT(cause_of(report).evidence,
              testing::Contains(HasSubstr("tmpfs held at least 299.0 MiB")));
  report.mutable_memory()->clear_grew();
  EXPECT_EQ(cause_of(report).summary, "Something else took the last of the cgroup's memory.");
  report.mutable_memory()->set_cgroup_usage_bytes(110 * kMiB);
  EXPECT_EQ(cause_of(report).summary, "The cgroup filled too quickly to see what took it.");
}

TEST(Growth, ExplainsAnotherKillOnlyAtTheVeryLimit) {
  v1::Report report = killed("direct_buffers", "");
  report.set_kind(v1::Report::VANISHED);
  report.mutable_memory()->set_cgroup_usage_bytes(380 * kMiB);
  EXPECT_FALSE(likely_cause(report));
  report.mutable_memory()->set_cgroup_usage_bytes(399 * kMiB);
  EXPECT_THAT(cause_of(report).summary, HasSubstr("while its cgroup was full"));
}

TEST(Growth, AnUnknownPartOrNoHistoryIsSafe) {
  v1::Report report = killed("java_heap", "");
  report.mutable_memory()->clear_history();
  EXPECT_EQ(cause_of(report).summary, "Java heap took 310.0 MiB.");
  report.mutable_memory()->set_grew("swap");
  EXPECT_EQ(cause_of(report).summary, "The process reached its cgroup's memory limit.");
}

}  // namespace
}  // namespace epitaph
