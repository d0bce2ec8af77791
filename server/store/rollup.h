// What each full run of segments adds up to: for each service and for all, and within those for
// each group and for all. It is stored when the run fills, so that counting need not read its
// columns.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/store/columns.h"

namespace epitaph {

inline constexpr int64_t kRunRows = 16 * kSegmentRows;

// Times are counted by the quarter of an hour, to which every time zone's days are aligned.
inline constexpr int64_t kQuarterUs = 900 * kSecondUs;

// In place of a service's code, and of a group's number.
inline constexpr uint32_t kAllServices = 0;
inline constexpr uint32_t kAllGroups = 0;

inline int64_t start_of_run(int64_t sequence) { return sequence - sequence % kRunRows; }

// Whether roll-ups count the field's values. They leave out all but the first annotations.
bool is_rolled_up(Field field);

// The crashes of one release of one service.
struct Sighting {
  uint32_t service = 0;
  uint32_t release = 0;
  int64_t first_us = 0;
  uint64_t count = 0;
};

// One of those sums, with expired reports too. Damaged data gives wrong numbers, but is safe.
class Rollup {
 public:
  Rollup(uint32_t group, std::string data) : group_(group), data_(std::move(data)) {}

  uint32_t group() const { return group_; }
  // The time and the sequence number of the report that a listing would have first.
  std::pair<int64_t, int64_t> latest() const;
  std::vector<Sighting> sightings() const;

  // Visits each value and its count of crashes, in order. Zero may be left out. The values of
  // Field::kTime are quarters since the epoch.
  void for_each(Field field, auto visit) const {
    uint64_t value = 0;
    for (std::string_view cells = section(static_cast<uint32_t>(field)); !cells.empty();) {
      value += take_number(cells);
      visit(value, take_number(cells));
    }
  }

 private:
  static uint64_t take_number(std::string_view& data) {
    uint64_t number = 0;
    for (int shift = 0; shift < 64 && !data.empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(data.front());
      data.remove_prefix(1);
      number |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) break;
    }
    return number;
  }

  std::string_view section(uint32_t key) const;

  uint32_t group_;
  std::string data_;
};

// Whether the run that starts at this sequence number has its roll-ups. A change to its reports
// drops them, until they are saved again.
bool has_rollups(sql::Connection& sql, int64_t run);
void drop_rollups(sql::Connection& sql, int64_t run);
// Adds up the stored columns of a full run that has no roll-ups.
void save_rollups(sql::Connection& sql, int64_t run);
// Those that the run has for these groups of a service. The groups are in order.
std::vector<Rollup> load_rollups(sql::Connection& sql, int64_t run, uint32_t service,
                                 std::span<const uint32_t> groups);

}  // namespace epitaph
