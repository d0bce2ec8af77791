// A roll-up is a series of sections, each a key, a length and numbers, all as varints. A field's
// section has pairs: by how much a value exceeds the one before, and its count.
#include "server/store/rollup.h"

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

// Adds up one run.
class Builder {
 public:
  Builder(sql::Connection& sql, int64_t run)
      : sql_(sql), run_(run), weights_(read(Field::kWeight)), times_(read(Field::kTime)) {
    const Values groups = read(Field::kGroup);
    const Values services = read(Field::kService);
    std::vector<uint32_t>& all = parts_[{kAllServices, kAllGroups}].rows;
    for (uint32_t row = 0; row < kRunRows; ++row) {
      if (weights_[row] == 0) continue;
      all.push_back(row);
      parts_[{kAllServices, groups[row]}].rows.push_back(row);
      if (services[row] == 0) continue;
      parts_[{services[row], kAllGroups}].rows.push_back(row);
      parts_[{services[row], groups[row]}].rows.push_back(row);
    }
  }

  void add_latest() {
    add_section(kLatest, [&](const std::vector<uint32_t>& rows, std::string& data) {
      std::pair<uint64_t, uint64_t> latest;
      for (const uint32_t row : rows) latest = std::max(latest, {times_[row], run_ + row});
      put_numbers(data, {latest.first, latest.second});
    });
  }

  void add_sightings() {
    const Values services = read(Field::kService);
    const Values releases = read(Field::kRelease);
    add_section(kSightings, [&](const std::vector<uint32_t>& rows, std::string& data) {
      std::map<std::pair<uint64_t, uint64_t>, std::pair<uint64_t, uint64_t>> seen;
      for (const uint32_t row : rows) {
        if (releases[row] == 0) continue;
        auto& [first_us, count] =
            seen.try_emplace({services[row], releases[row]}, times_[row], 0).first->second;
        first_us = std::min(first_us, times_[row]);
        count += weights_[row];
      }
      for (const auto& [key, sum] : seen) {
        put_numbers(data, {key.first, key.second, sum.first, sum.second});
      }
    });
  }

  void add_counts(Field field) {
    Values values = read(field);
    if (field == Field::kTime) {
      for (uint64_t& value : values) value /= kQuarterUs;
    }
    // A value and a row in one number, which sorts quickly.
    Values cells;
    add_section(static_cast<uint32_t>(field), [&](const auto& rows, std::string& data) {
      cells.clear();
      for (const uint32_t row : rows) {
        if (values[row] != 0 || field == Field::kTime)
          cells.push_back(values[row] * kRunRows + row);
      }
      if (!std::ranges::is_sorted(cells)) std::ranges::sort(cells);
      uint64_t previous = 0;
      for (size_t at = 0; at < cells.size();) {
        const uint64_t value = cells[at] / kRunRows;
        uint64_t count = 0;
        for (; at < cells.size() && cells[at] / kRunRows == value; ++at) {
          count += weights_[cells[at] % kRunRows];
        }
        put_numbers(data, {value - std::exchange(previous, value), count});
      }
    });
  }

  void save() {
    for (const auto& [key, part] : parts_) {
      sql_.run("INSERT INTO rollups VALUES (?1, ?2, ?3, ?4)",
               {run_, key.first, key.second, sql::Bytes{part.data}});
    }
  }

 private:
  using Values = std::vector<uint64_t>;
  struct Part {
    std::vector<uint32_t> rows;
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

  void add_section(uint32_t key, auto write) {
    for (auto& [owner, part] : parts_) {
      std::string section;
      write(part.rows, section);
      if (section.empty()) continue;
      put_numbers(part.data, {key, section.size()});
      part.data += section;
    }
  }

  sql::Connection& sql_;
  int64_t run_;
  Values weights_;
  Values times_;
  std::map<std::pair<uint32_t, uint32_t>, Part> parts_;  // by service and group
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
