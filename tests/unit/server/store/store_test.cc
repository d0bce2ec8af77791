#include "server/store/store.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <filesystem>
#include <stdexcept>

#include "server/store/sqlite.h"

namespace epitaph {
namespace {

TEST(Statement, KeepsValuesApartFromItsTextAndInOrder) {
  const sql::Statement inner("b IN (?)", std::vector<std::string>{"?", "'"});
  const sql::Statement outer("a = ? AND ? AND c = ?", 1, inner, 2);
  EXPECT_EQ(outer.text(), "a = ? AND b IN (?, ?) AND c = ?");
  ASSERT_EQ(outer.values().size(), 4);
  EXPECT_EQ(std::get<std::string>(outer.values()[2]), "'");
  EXPECT_EQ(std::get<int64_t>(outer.values()[3]), 2);
}

TEST(Statement, TakesOneSideForEachDialect) {
  EXPECT_EQ(in_dialect("a || {max|greatest}(b){| FOR UPDATE}", sql::Dialect::kSqlite),
            "a || max(b)");
  EXPECT_EQ(in_dialect("{max|greatest}(b){| FOR UPDATE}", sql::Dialect::kPostgres),
            "greatest(b) FOR UPDATE");
}

TEST(Annotations, OfAVirtualThreadAreFoundUnderTheirOwnKey) {
  EXPECT_EQ(annotation_search_key("virtual-31/Request"), "request");
  for (const char* key : {"virtual-/a", "virtual-31/", "virtual-31", "virtual-3x/a", "a"}) {
    EXPECT_EQ(annotation_search_key(key), key);
  }
}

class StoreTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(mkdtemp(directory_.data()));
    auto store = Store::open(sql::sqlite_connector(directory_ + "/reports.db"));
    ASSERT_TRUE(store);
    store_ = std::move(*store);
  }
  void TearDown() override { std::filesystem::remove_all(directory_); }

  static std::string any_group(Writer& writer) {
    const auto id = *rc::gen::element<std::string>("a", "b", "c");
    const GroupRecord* group = writer.group(id);
    return group ? group->id : writer.add_group({.id = id}).id;
  }

  NewReport any_report(Writer& writer) {
    NewReport report{{.id = fmt::format("{:032x}", ++added_),
                      .time_us = *rc::gen::element(0 * kDayUs, kDayUs + 5, 2 * kDayUs,
                                                   3 * kDayUs - 1, 9 * kDayUs),
                      .crashes = *rc::gen::element(1, 7),
                      .group = any_group(writer)}};
    report.record[Field::kHost] = *rc::gen::element<std::string>("", "x", "y");
    report.record[Field::kRelease] = *rc::gen::element<std::string>("", "1", "2");
    if (*rc::gen::arbitrary<bool>()) report.record.annotations = {{"k", "v"}};
    report.body = "body";
    return report;
  }

  void change_something(Writer& writer) {
    NewReport report = any_report(writer);
    writer.add_reports(std::array{&report});
    const int64_t number = *rc::gen::elementOf(writer.report_numbers({}));
    const ReportRecord held = writer.hold_reports({number}).at(0);
    const int change = *rc::gen::element(0, 1, 2, 3, 4, 5);
    if (change == 0) writer.remove_reports({number});
    if (change == 1) writer.expire_reports({number});
    if (change == 2 && held.group != report.record.group) {
      writer.merge_group(held.group, report.record.group);
    }
    if (change == 3) {
      report = any_report(writer);
      report.record.number = held.number;
      report.record.time_us = held.time_us;
      writer.update_report(held, report);
    }
  }

  std::string directory_ = testing::TempDir() + "store-XXXXXX";
  std::unique_ptr<Store> store_;
  int added_ = 0;
};

TEST_F(StoreTest, TotalsAgreeWithTheReportsAfterAnyChanges) {
  EXPECT_TRUE(rc::check([&] {
    RC_ASSERT(static_cast<bool>(store_->write([&](Writer& writer) {
      for (int step = 0; step < 4; ++step) change_something(writer);
    })));
    RC_ASSERT(static_cast<bool>(store_->read([](Reader& reader) {
      CountRequest request{{},
                           {"host", "@k", std::string(kServiceReleaseKey)},
                           {*rc::gen::element(int64_t{0}, int64_t{-7}, -kDayUs),
                            *rc::gen::element(kDayUs / 4, kDayUs, 2 * kDayUs), 3}};
      const CountsByGroup summed = reader.count_by_group(request);
      request.filter = Filter::since(0);
      const CountsByGroup scanned = reader.count_by_group(request);
      RC_ASSERT(summed.size() == scanned.size() && summed.size() == reader.status().groups[0]);
      const Counts all = reader.count(request);
      request.filter = {};
      RC_ASSERT(reader.count(request).buckets == all.buckets &&
                reader.status().crashes == all.crashes);
      RC_ASSERT(static_cast<bool>(reader.count(request).values == all.values));
      for (const auto& [id, own] : scanned) {
        const Counts& other = summed.at(id);
        RC_ASSERT(std::tie(own.crashes, own.first_us, own.last_us, own.buckets) ==
                  std::tie(other.crashes, other.first_us, other.last_us, other.buckets));
        RC_ASSERT(static_cast<bool>(own.values == other.values));
      }
    })));
  }));
}

TEST_F(StoreTest, AnExceptionLeavesNothingWrittenAndNothingHeld) {
  const auto throwing = [](Writer& writer) {
    writer.set_custom_rules("lost");
    throw std::runtime_error("");
  };
  EXPECT_THROW((void)store_->write(throwing), std::runtime_error);
  EXPECT_TRUE(store_->write([](Writer& writer) { EXPECT_EQ(writer.custom_rules(), ""); }));
}

}  // namespace
}  // namespace epitaph
