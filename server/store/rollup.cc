// A roll-up is a series of sections, each a key, a length and numbers, all as varints. A field's
// section has pairs: by how much a value exceeds the one before, and its count.
#include "server/store/rollup.h"

#include <array>
#include <functional>
#include <map>

namespace epitaph {
namespace {

constexpr uint32_t kRolledUpAnnotations = 32;
// Keys of sections that belong to no field.
constexpr uint32_t kLatest = 6;
constexpr uint32_t kSightings = 7;
// Reading a few roll-ups that are not wanted costs less than another statement.
constexpr uint32_t kWidestGap = 4;

void put_numbers(std::string& data, std::initializer_list<uint64_t> numbers) {
  for (uint64_t number : numbers) {
    for (; number >= 0x80; number >>= 7) data += static_cast<char>(number | 0x80);
    data += static_cast<char>(number);
  }
}

// Adds up one run. Each section is made in one pass over the rows, in order of their values.
class Builder {
 public:
  Builder(sql::Connection& sql, int64_t run)
      : sql_(sql),
        run_(run),
        weights_(read(Field::kWeight)),
        times_(read(Field::kTime)),
        services_(read(Field::kService)),
        sums_of_(kRunRows) {
    const Values groups = read(Field::kGroup);
    Sum* all = &sums_[{kAllServices, kAllGroups}];
    for (uint32_t row = 0; row < kRunRows; ++row) {
      if (weights_[row] == 0) continue;
      sums_of_[row] = {all, &sums_[{kAllServices, groups[row]}]};
      if (services_[row] == 0) continue;
      sums_of_[row][2] = &sums_[{services_[row], kAllGroups}];
      sums_of_[row][3] = &sums_[{services_[row], groups[row]}];
    }
  }

  // All rows get one value, so that each sum has one cell.
  void add_latest() {
    add_section(kLatest, Values(kRunRows, 1), [&](Sum& sum) {
      put_numbers(sum.section, {sum.cell.latest.first, run_ + sum.cell.latest.second});
    });
  }

  void add_sightings() {
    Values values = read(Field::kRelease);
    for (uint32_t row = 0; row < kRunRows; ++row) {
      if (values[row] != 0) values[row] |= services_[row] << 32;
    }
    add_section(kSightings, values, [](Sum& sum) {
      const Tally& cell = sum.cell;
      put_numbers(sum.section,
                  {cell.value >> 32, cell.value & UINT32_MAX, cell.first_us, cell.count});
    });
  }

  void add_counts(Field field) {
    Values values = read(field);
    // Zero would mean that the row has no value.
    const uint64_t shift = field == Field::kTime;
    if (field == Field::kTime) {
      for (uint64_t& value : values) value = value / kQuarterUs + shift;
    }
    add_section(static_cast<uint32_t>(field), values, [&](Sum& sum) {
      const uint64_t value = sum.cell.value - shift;
      put_numbers(sum.section, {value - std::exchange(sum.previous, value), sum.cell.count});
    });
  }

  void save() {
    for (const auto& [key, sum] : sums_) {
      sql_.run("INSERT INTO rollups VALUES (?1, ?2, ?3, ?4)",
               {run_, key.first, key.second, sql::Bytes{sum.data}});
    }
  }

 private:
  using Values = std::vector<uint64_t>;
  // The rows of one sum that have one value.
  struct Tally {
    uint64_t value = 0;
    uint64_t count = 0;
    uint64_t first_us = UINT64_MAX;
    std::pair<uint64_t, uint64_t> latest;  // a time and a row
  };
  struct Sum {
    Tally cell;
    uint64_t previous = 0;
    std::string section;
    std::string data;
  };

  Values read(Field field) {
    Values values;
    values.reserve(kRunRows);
    for (int64_t start = run_; start < run_ + kRunRows; start += kSegmentRows) {
      const Column<uint64_t> column(load_column(sql_, start, field));
      for (uint32_t row = 0; row < kSegmentRows; ++row) values.push_back(column[row]);
    }
    return values;
  }

  // `write` appends a sum's finished cell to its section.
  void add_section(uint32_t key, const Values& values, const std::function<void(Sum&)>& write) {
    std::vector<std::pair<uint64_t, uint32_t>> order;
    for (uint32_t row = 0; row < kRunRows; ++row) {
      if (values[row] != 0) order.emplace_back(values[row], row);
    }
    std::ranges::sort(order, {}, [](const auto& entry) { return entry.first; });
    for (const auto& [value, row] : order) {
      for (Sum* sum : sums_of_[row]) {
        if (!sum) break;
        Tally& cell = sum->cell;
        if (cell.value != value) {
          if (cell.count > 0) write(*sum);
          cell = {value};
        }
        cell.count += weights_[row];
        cell.first_us = std::min(cell.first_us, times_[row]);
        cell.latest = std::max(cell.latest, {times_[row], row});
      }
    }
    for (auto& [owner, sum] : sums_) {
      if (sum.cell.count == 0) continue;
      write(sum);
      put_numbers(sum.data, {key, sum.section.size()});
      sum = {.data = std::move(sum.data += sum.section)};
    }
  }

  sql::Connection& sql_;
  int64_t run_;
  Values weights_;
  Values times_;
  Values services_;
  std::map<std::pair<uint32_t, uint32_t>, Sum> sums_;  // by service and group
  std::vector<std::array<Sum*, 4>> sums_of_;           // those that each row counts in
};

}  // namespace

bool is_rolled_up(Field field) {
  return field == Field::kTime || field == Field::kGroup ||
         (is_text(field) && field <= annotation_field(kRolledUpAnnotations));
}

std::string_view Rollup::section(uint32_t key) const {
  for (std::string_view rest = data_; !rest.empty();) {
    const uint64_t found = take_number(rest);
    const uint64_t size = take_number(rest);
    if (found == key) return rest.substr(0, size);
    rest.remove_prefix(std::min(size, rest.size()));
  }
  return {};
}

std::pair<int64_t, int64_t> Rollup::latest() const {
  std::string_view data = section(kLatest);
  const uint64_t time_us = take_number(data);
  return {time_us, take_number(data)};
}

std::vector<Sighting> Rollup::sightings() const {
  std::vector<Sighting> found;
  for (std::string_view data = section(kSightings); !data.empty();) {
    found.push_back({static_cast<uint32_t>(take_number(data)),
                     static_cast<uint32_t>(take_number(data)),
                     static_cast<int64_t>(take_number(data)), take_number(data)});
  }
  return found;
}

bool has_rollups(sql::Connection& sql, int64_t run) {
  return sql.number("SELECT 1 FROM rollups WHERE sequence = ?1 LIMIT 1", {run}).has_value();
}

void drop_rollups(sql::Connection& sql, int64_t run) {
  sql.run("DELETE FROM rollups WHERE sequence = ?1", {run});
}

void save_rollups(sql::Connection& sql, int64_t run) {
  std::vector<Field> fields;
  sql.run(
      "SELECT DISTINCT field FROM segment_columns WHERE sequence >= ?1 AND sequence < ?2 "
      "ORDER BY field",
      {run, run + kRunRows},
      [&](const sql::Row& row) { fields.push_back(static_cast<Field>(row.number(0))); });
  Builder builder(sql, run);
  builder.add_latest();
  builder.add_sightings();
  for (const Field field : fields) {
    if (is_rolled_up(field)) builder.add_counts(field);
  }
  builder.save();
}

std::vector<Rollup> load_rollups(sql::Connection& sql, int64_t run, uint32_t service,
                                 std::span<const uint32_t> groups) {
  std::vector<Rollup> found;
  for (size_t first = 0, last = 0; first < groups.size(); first = ++last) {
    while (last + 1 < groups.size() && groups[last + 1] - groups[last] <= kWidestGap) ++last;
    sql.run(
        "SELECT group_number, data FROM rollups "
        "WHERE sequence = ?1 AND service = ?2 AND group_number BETWEEN ?3 AND ?4",
        {run, service, groups[first], groups[last]}, [&](const sql::Row& row) {
          const auto group = static_cast<uint32_t>(row.number(0));
          if (std::ranges::binary_search(groups, group)) found.emplace_back(group, row.text(1));
        });
  }
  return found;
}

}  // namespace epitaph
