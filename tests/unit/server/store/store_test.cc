#include "server/store/store.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <filesystem>

#include "server/store/rollup.h"
#include "server/store/sqlite.h"

namespace epitaph {
namespace {

template <typename T>
T any_below(T end) {
  return *rc::gen::resize(100, rc::gen::inRange<T>(0, end));
}

TEST(Column, GivesBackItsCellsWhateverTheirWidthAndNumber) {
  EXPECT_TRUE(rc::check([] {
    const uint64_t least = *rc::gen::element<uint64_t>(0, 1, 70'000, 1'763'549'936'000'000);
    const uint64_t spread = uint64_t{1} << any_below(58);
    const int64_t gap = *rc::gen::element(1, 2, 100, 5000);
    uint64_t seed = any_below(UINT64_MAX);
    std::vector<uint64_t> values(kSegmentRows);
    std::vector<Cell> cells;
    for (int64_t row = any_below(gap); row < kSegmentRows; row += gap) {
      seed = seed * 6364136223846793005 + 1;
      values[row] = least + (seed >> 6) % spread;
      cells.push_back({static_cast<uint16_t>(row), values[row]});
    }
    const Column<uint64_t> column(decode_column(encode_column(cells)));
    std::vector<uint64_t> read(kSegmentRows);
    for (uint32_t row = 0; row < kSegmentRows; ++row) read[row] = column[row];
    RC_ASSERT(read == values);
  }));
}

TEST(Column, HasAllItsRowsEvenWhenDamaged) {
  EXPECT_TRUE(rc::check([](const std::string& bytes) {
    const ColumnBytes decoded = decode_column(bytes);
    const size_t width = static_cast<uint8_t>(decoded->at(kColumnHeaderBytes - 1));
    RC_ASSERT(width <= 8 && decoded->size() == kColumnHeaderBytes + width * kSegmentRows + 8);
  }));
}

TEST(Rollup, ReadsNoMoreCellsThanDamagedDataHasBytes) {
  EXPECT_TRUE(rc::check([](const std::string& bytes) {
    const Rollup rollup(1, static_cast<char>(Field::kHost) + bytes);
    size_t cells = rollup.sightings().size();
    rollup.for_each(Field::kHost, [&](uint64_t, uint64_t) { ++cells; });
    RC_ASSERT(cells <= bytes.size());
  }));
}

// Each report has a host of its own, named for its sequence number.
class Hosts : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(mkdtemp(directory_.data()));
    auto store = Store::open(sql::sqlite_connector(directory_ + "/reports.db"));
    ASSERT_TRUE(store);
    store_ = std::move(*store);
  }
  void TearDown() override { std::filesystem::remove_all(directory_); }

  void add(int count) {
    ASSERT_TRUE(store_->write([&](Edit& edit) {
      const uint32_t group = edit.add_group({.id = std::to_string(added_)}).number;
      for (const int end = added_ + count; added_ < end; ++added_) {
        const Term host = edit.intern(Field::kHost, fmt::format("Node-{}.lan", added_)).term;
        ReportRecord record{.id = fmt::format("{:032x}", added_), .group = group, .terms = {host}};
        edit.add(record, "");
      }
    }));
  }

  void remove(int64_t first, int64_t end) {
    ASSERT_TRUE(store_->write([&](Edit& edit) {
      for (const ReportRecord& record : edit.reports(first, end)) edit.remove(record);
    }));
  }

  size_t matches(const std::string& glob) {
    size_t found = 0;
    EXPECT_TRUE(store_->read(
        [&](Snapshot& snapshot) { found = snapshot.codes_matching(Field::kHost, {glob}).size(); }));
    return found;
  }

  std::string directory_ = testing::TempDir() + "store-XXXXXX";
  std::unique_ptr<Store> store_;
  int added_ = 0;
};

TEST_F(Hosts, AreFoundByAnyPartInEveryBlock) {
  add(3500);
  for (const int number : {0, 1022, 1023, 1024, 2046, 2047, 3071, 3499}) {
    EXPECT_EQ(matches(fmt::format("*E-{}.*", number)), 1) << number;
  }
  EXPECT_EQ(matches("*"), 3500);
  EXPECT_EQ(matches("*de-*99.LAN"), 35);
  EXPECT_EQ(matches("*lan*node*"), 0);
}

TEST_F(Hosts, LeaveNoTextBehindAndTheirCodesCanBeUsedAgain) {
  add(3500);
  remove(1500, 3500);
  ASSERT_TRUE(store_->read([](Snapshot& snapshot) {
    std::string blocks;
    snapshot.sql().run("SELECT data FROM term_blocks", {},
                       [&](const sql::Row& row) { blocks += row.bytes(0); });
    EXPECT_EQ(std::ranges::count(blocks, '\0'), 1500);
  }));
  add(10);
  EXPECT_EQ(matches("*-3505.*"), 1);
  add(2000);
  EXPECT_EQ(matches("*-3505.*"), 1);
  EXPECT_EQ(matches("*.lan"), 3510);
}

}  // namespace
}  // namespace epitaph
