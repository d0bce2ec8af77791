// Counting crashes: from `totals` for a filter that takes groups whole, and otherwise in one pass
// over the matches.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "server/store/reader.h"
#include "server/store/tables.h"

namespace epitaph {
namespace {

using sql::Row;
using sql::Statement;

constexpr size_t kMostCountBytes = 160 << 20;
constexpr size_t kBytesAroundValue = 80;

std::optional<Field> field_named(std::string_view key) {
  const auto* found = std::ranges::find(kFieldNames, key);
  if (found == kFieldNames.end()) return std::nullopt;
  return static_cast<Field>(found - kFieldNames.begin());
}

class Counter {
 public:
  Counter(sql::Connection& sql, const CountRequest& request, bool by_group)
      : sql_(sql), request_(request), by_group_(by_group), condition_(request.filter.condition()) {}

  CountsByGroup count() {
    const bool summed = request_.filter.is_on_groups();
    std::vector<std::string> columns;
    std::vector<size_t> column_keys;
    if (!by_group_) of_group("");
    for (size_t index = 0; index < request_.keys.size(); ++index) {
      const std::string& key = request_.keys[index];
      const auto field = field_named(key);
      if (summed && (!field || tables::has_totals(*field))) {
        add_totals(key, index);
      } else if (key.starts_with('@')) {
        scan_annotation(key.substr(1), index);
      } else {
        columns.push_back(field ? "r." + key : key == kGroupKey ? "r.group_id" : pair_column());
        column_keys.push_back(index);
      }
    }
    if (!summed || !columns.empty()) {
      scan(columns, column_keys);
    } else {
      add_group_totals();
      sum_buckets();
    }
    return std::move(counts_);
  }

 private:
  static std::string pair_column() {
    return fmt::format("CASE WHEN r.release = '' THEN '' ELSE r.service || '{}' || r.release END",
                       kPairSeparator);
  }

  Counts& of_group(std::string_view id) {
    const auto [entry, is_new] = counts_.try_emplace(absl::string_view(id.data(), id.size()));
    if (is_new) {
      entry->second.values.resize(request_.keys.size());
      entry->second.buckets.resize(request_.buckets.size);
    }
    return entry->second;
  }
  Counts& of_row(const Row& row, int column) {
    return by_group_ ? of_group(row.bytes(column)) : counts_.begin()->second;
  }

  void add_value(ValueCounts& counts, std::string_view value, uint64_t crashes) {
    if (value.empty() || bytes_ > kMostCountBytes) return;
    const auto [entry, is_new] = counts.try_emplace(absl::string_view(value.data(), value.size()));
    entry->second += crashes;
    if (is_new && (bytes_ += value.size() + kBytesAroundValue) > kMostCountBytes) {
      sql_.fail({"there are too many different values to count: narrow the query", E2BIG});
    }
  }

  // SQLite can only group by sorting, which takes several times as long as handing over the rows.
  // So PostgreSQL gives sums, SQLite gives rows, and both are added up here.
  void add_values(size_t index, const char* amount, const char* value, const Statement& source) {
    sql_.run(
        {fmt::format("SELECT {0}, {{{1}|CAST(sum({1}) AS BIGINT)}}{2} FROM ? {{|GROUP BY 1{2}}}",
                     value, amount, by_group_ ? ", r.group_id" : ""),
         source},
        [&](const Row& row) {
          add_value(of_row(row, 2).values[index], row.bytes(0), row.number(1));
        });
  }

  // CROSS JOIN keeps SQLite to this order, in which it seeks each group's totals.
  Statement totals_of(std::string_view key) const {
    return {
        "(SELECT id AS group_id FROM crash_groups) r CROSS JOIN totals t "
        "WHERE t.group_id = r.group_id AND t.key = ? AND ?",
        key, condition_};
  }

  void add_totals(const std::string& key, size_t index) {
    const bool is_group = key == kGroupKey;
    add_values(index, "t.amount", is_group ? "r.group_id" : "t.value",
               totals_of(is_group ? tables::kCrashesKey : key));
  }

  void scan_annotation(const std::string& key, size_t index) {
    add_values(index, "r.crashes", "a.value",
               {"reports r CROSS JOIN annotations a WHERE a.report = r.number AND a.key = ? AND ?",
                key, condition_});
  }

  void add_group_totals() {
    const std::string times =
        by_group_ ? fmt::format("{}, {}", tables::kFirstTime, tables::kLastTime) : "0, 0";
    sql_.run(
        {"SELECT g.amount, " + times + ", g.id FROM (SELECT r.group_id AS id, amount FROM ?) g",
         totals_of(tables::kCrashesKey)},
        [&](const Row& row) { add_crashes(of_row(row, 3), row.number(0), row); });
  }

  // Each sum reads one range of an index.
  void sum_buckets() {
    const auto& [start_us, width_us, size] = request_.buckets;
    std::vector<Statement> ranges;
    for (int64_t n = 0; std::cmp_less(n, size); ++n) {
      const int64_t from = start_us + n * width_us;
      ranges.emplace_back("(?, ?, ?)", n, from,
                          std::cmp_equal(n + 1, size) ? INT64_MAX : from + width_us);
    }
    if (ranges.empty()) return;
    const Statement sum(
        "WITH b (n, since_us, before_us) AS (VALUES ?) SELECT b.n, "
        "(SELECT CAST(sum(r.crashes) AS BIGINT) FROM reports r "
        "WHERE r.time_us >= b.since_us AND r.time_us < b.before_us AND ?)",
        ranges, by_group_ ? "r.group_id = g.id" : condition_);
    const Statement from(", g.id FROM (SELECT r.group_id AS id FROM ?) g CROSS JOIN b",
                         totals_of(tables::kCrashesKey));
    sql_.run({"? ?", sum, by_group_ ? from : "FROM b"},
             [&](const Row& row) { of_row(row, 2).buckets.at(row.number(0)) += row.number(1); });
  }

  // A row of PostgreSQL has the sums for either a bucket or one value, and NULL for the others.
  void scan(const std::vector<std::string>& columns, const std::vector<size_t>& keys) {
    constexpr int kGroup = 3;
    constexpr int kBucket = 4;
    const auto& [start_us, width_us, size] = request_.buckets;
    const std::string group = by_group_ ? "r.group_id, " : "";
    std::string select = fmt::format(
        "SELECT {{r.crashes, r.time_us, r.time_us|CAST(sum(r.crashes) AS BIGINT), min(r.time_us), "
        "max(r.time_us)}}, {}{}",
        group.empty() ? "0, " : group,
        size ? fmt::format("(r.time_us - {}) / {}", start_us, width_us) : "r.crashes * 0");
    std::string sets = fmt::format("({}{})", group, kBucket + 1);
    for (size_t i = 0; i < columns.size(); ++i) {
      select += ", " + columns[i];
      sets += fmt::format(", ({}{})", group, kBucket + 2 + i);
    }
    sql_.run(
        {select + " FROM reports r WHERE ? {|GROUP BY GROUPING SETS (" + sets + ")}", condition_},
        [&](const Row& row) {
          Counts& counts = of_row(row, kGroup);
          const uint64_t crashes = row.number(0);
          int column = kBucket;
          for (const size_t key : keys) {
            add_value(counts.values[key], row.bytes(++column), crashes);
          }
          if (row.is_null(kBucket)) return;
          add_crashes(counts, crashes, row);
          if (counts.buckets.empty()) return;
          const size_t last = counts.buckets.size() - 1;
          counts.buckets[std::min<size_t>(row.number(kBucket), last)] += crashes;
        });
  }

  static void add_crashes(Counts& counts, uint64_t crashes, const Row& row) {
    counts.crashes += crashes;
    counts.first_us = std::min(counts.first_us, row.number(1));
    counts.last_us = std::max(counts.last_us, row.number(2));
  }

  sql::Connection& sql_;
  const CountRequest& request_;
  bool by_group_;
  Statement condition_;
  CountsByGroup counts_;
  size_t bytes_ = 0;
};

}  // namespace

std::vector<std::pair<std::string, uint64_t>> most_frequent(const ValueCounts& counts,
                                                            size_t limit) {
  std::vector<std::pair<std::string, uint64_t>> top(std::min(limit, counts.size()));
  std::partial_sort_copy(counts.begin(), counts.end(), top.begin(), top.end(),
                         [](const auto& a, const auto& b) {
                           return std::tie(b.second, a.first) < std::tie(a.second, b.first);
                         });
  return top;
}

CountsByGroup Reader::count_by_group(const CountRequest& request) {
  return Counter(sql_, request, true).count();
}

Counts Reader::count(const CountRequest& request) {
  return std::move(Counter(sql_, request, false).count().begin()->second);
}

}  // namespace epitaph
