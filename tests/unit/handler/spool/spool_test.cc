#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <filesystem>
#include <map>

#include "epitaph/v1/report.pb.h"
#include "handler/spool/drain.h"
#include "handler/spool/filing.h"
#include "handler/spool/report_file.h"
#include "handler/spool/trim.h"

namespace epitaph {
namespace {

v1::Report new_report(const std::string& service = "shop") {
  v1::Report report;
  report.set_id(new_report_id());
  report.set_service(service);
  return report;
}

TEST(ReportFile, KeepsAnyBytesAndNoticesAnyDamage) {
  EXPECT_TRUE(rc::check([](const std::string& data) {
    v1::Report report = new_report();
    report.add_blobs()->set_data(data);
    std::string file = encode_report_file(report);
    RC_ASSERT(decode_report_file(file)->blobs(0).data() == data);
    const auto at = *rc::gen::inRange<size_t>(0, file.size());
    RC_ASSERT(!decode_report_file(file.substr(0, at)));
    file[at] = static_cast<char>(file[at] ^ *rc::gen::inRange(1, 256));
    const auto changed = decode_report_file(file);
    if (changed) RC_ASSERT(changed->SerializeAsString() == report.SerializeAsString());
  }));
}

TEST(ReportFile, ReadsTheFirstVersionAndNamesALaterOne) {
  // A raw zstd block that holds the field `service`.
  std::string file("EPITAPH\1\x28\xb5\x2f\xfd\x20\x06\x31\0\0\x32\x04shop", 23);
  EXPECT_EQ(decode_report_file(file)->service(), "shop");
  file[7] = 2;
  EXPECT_EQ(decode_report_file(file).error().system_code, ENOTSUP);
}

TEST(Trim, GivesUpAttachmentsBeforeThreads) {
  v1::Report report = new_report();
  report.add_attachments()->set_data(std::string(50'000, 'x'));
  for (uint32_t n = 0; n < 100; ++n) {
    report.add_frames()->set_function(std::string(100, 'f') + std::to_string(n));
    report.add_stacks()->add_frames(n);
    report.add_threads()->set_stack(99 - n);
  }
  trim_report(report, 20'000);
  EXPECT_LE(report.ByteSizeLong(), 20'000U);
  EXPECT_TRUE(report.attachments(0).truncated());
  EXPECT_EQ(report.threads_size(), 100);

  trim_report(report, 2'000);
  EXPECT_LE(report.ByteSizeLong(), 2'000U);
  EXPECT_EQ(report.missing(0).what(), "other threads");
  const v1::Stack& stack = report.stacks(static_cast<int>(report.threads(0).stack()));
  EXPECT_TRUE(report.frames(static_cast<int>(stack.frames(0))).function().ends_with("f99"));
}

TEST(Trim, KeepsTheFirstDeadlockAndNoTidOfALostThread) {
  v1::Report report = new_report();
  for (int32_t n = 0; n < 100; ++n) {
    report.add_frames()->set_function(std::string(400, 'f'));
    report.add_stacks()->add_frames(n);
    v1::Thread& thread = *report.add_threads();
    thread.set_tid(n + 2);
    thread.set_stack(n);
    thread.mutable_waits_for()->set_owner_tid((n + 2) ^ 1);
    if (n % 2 == 0) report.add_deadlocks();
    report.mutable_deadlocks(n / 2)->add_tids(n + 2);
  }
  trim_report(report, 2'000);
  ASSERT_EQ(report.threads_size(), 3);
  EXPECT_EQ(report.deadlocks_size(), 1);
  EXPECT_EQ(report.threads(1).waits_for().owner_tid(), 2);
  EXPECT_EQ(report.threads(1).stack(), 1);
  EXPECT_FALSE(report.threads(2).waits_for().has_owner_tid());

  trim_report(report, 1'000);
  EXPECT_EQ(report.threads_size(), 1);
  EXPECT_TRUE(report.deadlocks().empty());
}

// A spool, and a store that counts each id once.
struct World {
  ~World() { std::filesystem::remove_all(directory); }

  Drained take(
      Receipt::Verdict verdict, Destination destination = Destination::kServer,
      const std::function<void()>& meanwhile = [] {}) {
    return drain(spool, destination, [&](std::vector<v1::Report>& batch) {
      for (const v1::Report& report : batch) stored[report.id()] = report;
      meanwhile();
      return std::vector<Receipt>(batch.size(), {verdict, "why"});
    });
  }

  std::string directory = testing::TempDir() + new_report_id();
  Spool spool = *Spool::open(directory);
  std::map<std::string, v1::Report> stored;
};

TEST(Drain, KeepsAnAmendmentThatArrivesDuringTheUpload) {
  World world;
  v1::Report report = new_report();
  const Filed filed = *file_report(world.spool, {}, report);
  world.take(Receipt::kStored, Destination::kServer, [&] {
    report.add_attachments()->set_name("hs_err");
    EXPECT_TRUE(amend_report(world.spool, {}, filed, report));
  });
  world.take(Receipt::kStored);
  EXPECT_EQ(world.stored.at(report.id()).attachments_size(), 1);
  EXPECT_TRUE(world.spool.list().empty());
}

TEST(Drain, LeavesToTheServerWhatIsMeantForIt) {
  World world;
  v1::Report report = new_report();
  ASSERT_TRUE(file_report(world.spool, {.outbound = true}, report));
  EXPECT_EQ(world.take(Receipt::kStored, Destination::kLocalDatabase).stored, 1U);
  EXPECT_EQ(world.take(Receipt::kLater).waiting, 1U);
  EXPECT_EQ(world.take(Receipt::kRejected).problems.size(), 1U);
  EXPECT_TRUE(world.spool.list().empty());
  EXPECT_EQ(world.spool.list(".report", "rejected").size(), 1U);
}

TEST(Filing, CountsExactlyInAnyOrderOfCrashesAmendmentsAndLostAcknowledgements) {
  EXPECT_TRUE(rc::check([] {
    World world;
    const SpoolPolicy policy = {.loop_limit = 1};
    std::vector<std::pair<v1::Report, Filed>> crashes;
    const auto steps = *rc::gen::resize(
        16, rc::gen::container<std::vector<int>>(rc::gen::resize(100, rc::gen::inRange(0, 8))));
    for (const int step : steps) {
      if (step < 4) {
        v1::Report report = new_report(step == 0 ? "ledger" : "shop");
        const Filed filed = *file_report(world.spool, policy, report);
        crashes.emplace_back(report, filed);
      } else if (step < 6) {
        world.take(step == 4 ? Receipt::kStored : Receipt::kLater);
      } else if (!crashes.empty()) {
        const auto& [report, filed] = crashes[*rc::gen::inRange<size_t>(0, crashes.size())];
        RC_ASSERT(static_cast<bool>(amend_report(world.spool, policy, filed, report)));
      }
    }
    world.take(Receipt::kStored);
    size_t count = 0;
    for (const auto& [id, report] : world.stored) count += 1 + report.suppressed();
    RC_ASSERT(count == crashes.size());
  }));
}

}  // namespace
}  // namespace epitaph
