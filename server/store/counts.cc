// Counting crashes: from `totals` for a filter that takes groups whole, and otherwise in one pass
// over the matches.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "server/store/packed_annotations.h"
#include "server/store/reader.h"
#include "server/store/tables.h"

namespace epitaph {
namespace {

using sql::Row;
using sql::Statement;

constexpr size_t kMostCountBytes = 160 << 20;
constexpr size_t kBytesAroundValue = 80;
constexpr int64_t kEndOfTimeUs = INT64_MAX / kDayUs * kDayUs;

std::optional<Field> field_named(std::string_view key) {
  const auto* found = std::ranges::find(kFieldNames, key);
  if (found == kFieldNames.end()) return std::nullopt;
  return static_cast<Field>(found - kFieldNames.begin());
}

// Of the packed annotations, PostgreSQL takes the key's own part, so that it can sum by it.
Statement column_of(const std::string& key, sql::Dialect dialect) {
  if (key.starts_with('@')) {
    if (dialect == sql::Dialect::kSqlite) return "r.packed_annotations";
    const std::string heading = packed::heading_of(key.substr(1));
    return {"? || split_part(split_part(r.packed_annotations, ?, 2), ?, 1)", heading, heading,
            packed::kKeyMark};
  }
  if (field_named(key)) return {"r." + key};
  if (key == kGroupKey) return "r.group_id";
  if (key == tables::kDayKey) return {fmt::format("CAST(r.time_us / {} AS TEXT)", kDayUs)};
  return {fmt::format("CASE WHEN r.release = '' THEN '' ELSE r.service || '{}' || r.release END",
                      kPairSeparator)};
}

class Counter {
 public:
  Counter(sql::Connection& sql, CountRequest request, bool by_group)
      : sql_(sql), request_(std::move(request)), by_group_(by_group) {}

  CountsByGroup count() {
    const auto has_totals = [](const std::string& key) {
      return tables::has_totals(field_named(key).value_or(Field::kService));
    };
    const Statement condition = request_.filter.condition();
    const bool summed =
        request_.filter.is_on_groups() && std::ranges::all_of(request_.keys, has_totals);
    const bool sums_days = summed && request_.buckets.size > 0;
    if (sums_days) request_.keys.emplace_back(tables::kDayKey);
    if (!by_group_) of_group(tables::kAllGroups);
    if (summed) {
      // The '+' keeps SQLite from reading a whole group to find these few.
      scan({"? AND {+|}(?)", tables::is_untallied("r.number"), condition}, {});
      add_totals();
    } else {
      scan(condition, request_.buckets);
    }
    if (sums_days) sum_buckets();
    return std::move(counts_);
  }

 private:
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
    if (is_new) bytes_ += value.size() + kBytesAroundValue;
    if (bytes_ > kMostCountBytes) {
      sql_.fail({"there are too many different values to count: narrow the query", E2BIG});
    }
  }

  // The rows of a key, as `r`: those for all groups together where they will do.
  Statement totals_of(std::string_view key, bool of_each_group) const {
    if (!of_each_group && request_.filter.is_everything()) {
      return {"totals r WHERE r.key = ? AND r.group_id = ?", key, tables::kAllGroups};
    }
    return {"totals r WHERE r.key = ? AND r.group_id <> ? AND ?", key, tables::kAllGroups,
            request_.filter.condition()};
  }

  // SQLite can only group by sorting, which takes several times as long as handing over the rows.
  // So here and in scan() PostgreSQL gives sums, SQLite gives rows, and both are added up alike.
  void add_totals() {
    for (size_t index = 0; index < request_.keys.size(); ++index) {
      const bool is_group = request_.keys[index] == kGroupKey;
      const Statement value = is_group ? "r.group_id" : "r.value";
      const Statement source =
          totals_of(is_group ? tables::kCrashesKey : request_.keys[index], by_group_ || is_group);
      sql_.run(
          by_group_
              ? Statement("SELECT ?, r.amount, r.group_id FROM ?", value, source)
              : Statement("SELECT ?, {r.amount|CAST(sum(r.amount) AS BIGINT)} FROM ? {|GROUP BY 1}",
                          value, source),
          [&](const Row& row) {
            add_value(of_row(row, 2).values[index], row.bytes(0), row.number(1));
          });
    }
    const std::string times =
        by_group_ ? fmt::format("{}, {}", tables::kFirstTime, tables::kLastTime) : "0, 0";
    sql_.run({"SELECT g.amount, " + times + ", g.id FROM (SELECT group_id AS id, amount FROM ?) g",
              totals_of(tables::kCrashesKey, by_group_)},
             [&](const Row& row) {
               add_crashes(of_row(row, 3), row.number(0), row.number(1), row.number(2));
             });
  }

  // The days that lie within one bucket have totals. The rest of it is one or two ranges of an
  // index.
  void sum_buckets() {
    const auto& [start_us, width_us, size] = request_.buckets;
    std::vector<Statement> ranges;
    std::map<int64_t, std::pair<int64_t, size_t>>
        whole_days;  // by their end: their first, and bucket
    for (size_t n = 0; n < size; ++n) {
      const int64_t since = start_us + static_cast<int64_t>(n) * width_us;
      const int64_t before = n + 1 == size ? kEndOfTimeUs : since + width_us;
      const int64_t first =
          std::min(before, (std::max<int64_t>(since, 0) + kDayUs - 1) / kDayUs * kDayUs);
      const int64_t end = std::max(first, before / kDayUs * kDayUs);
      if (since < first) ranges.emplace_back("(?, ?, ?)", n, since, first);
      if (end < before) ranges.emplace_back("(?, ?, ?)", n, end, before);
      if (first < end) whole_days[end / kDayUs] = {first / kDayUs, n};
    }
    std::vector<Statement> groups;
    for (auto& [id, counts] : counts_) {
      groups.emplace_back("(?)", id);
      for (const auto& [text, crashes] : counts.values.back()) {
        const int64_t day = std::stoll(text);
        const auto days = whole_days.upper_bound(day);
        if (days != whole_days.end() && days->second.first <= day) {
          counts.buckets[days->second.second] += crashes;
        }
      }
      counts.values.pop_back();
    }
    if (ranges.empty() || groups.empty()) return;
    sql_.run({"WITH g (id) AS (VALUES ?), b (n, since_us, before_us) AS (VALUES ?) "
              "SELECT g.id, b.n, (SELECT CAST(sum(r.crashes) AS BIGINT) FROM reports r "
              "WHERE r.time_us >= b.since_us AND r.time_us < b.before_us AND ?) FROM g, b",
              groups, ranges, by_group_ ? "r.group_id = g.id" : request_.filter.condition()},
             [&](const Row& row) { of_row(row, 0).buckets.at(row.number(1)) += row.number(2); });
  }

  // PostgreSQL sums the fields that have few values together with the bucket, and each other key
  // apart. A row has NULL in the columns that it is not about. By group there are so many sums that
  // it takes longer to make them than to hand over the rows.
  void scan(const Statement& condition, Buckets buckets) {
    const bool sums = sql_.dialect() == sql::Dialect::kPostgres && !by_group_;
    const std::string bucket_start =
        fmt::format("r.time_us - (r.time_us - {}) % {}", buckets.start_us, buckets.width_us);
    std::vector<Statement> columns = {sums ? "CAST(sum(r.crashes) AS BIGINT)" : "r.crashes",
                                      {!sums          ? "r.time_us"
                                       : buckets.size ? bucket_start
                                                      : "r.crashes * 0"}};
    if (by_group_) columns.emplace_back("r.group_id");
    const int first_key = static_cast<int>(columns.size());
    std::string together = "2";
    std::string apart;
    std::vector<std::string> headings;  // of the keys that are annotations
    for (const std::string& key : request_.keys) {
      headings.push_back(key[0] == '@' ? packed::heading_of(key.substr(1)) : "");
      columns.push_back(column_of(key, sql_.dialect()));
      const auto field = field_named(key);
      const bool is_place = field >= Field::kHost && field <= Field::kNode;
      if (key == kGroupKey || key[0] == '@' || is_place || field >= Field::kThread) {
        apart += fmt::format(", ({})", columns.size());
      } else {
        together += fmt::format(", {}", columns.size());
      }
    }
    const std::string sets = fmt::format("GROUP BY GROUPING SETS (({}){})", together, apart);
    sql_.run({"SELECT ? FROM reports r WHERE ? " + (sums ? sets : ""), columns, condition},
             [&](const Row& row) {
               Counts& counts = of_row(row, 2);
               const uint64_t crashes = row.number(0);
               for (int key = 0; key < std::ssize(headings); ++key) {
                 const auto add = [&](std::string_view value) {
                   add_value(counts.values[key], value, crashes);
                 };
                 const std::string_view text = row.bytes(first_key + key);
                 headings[key].empty() ? add(text)
                                       : packed::for_each_value(text, headings[key], add);
               }
               if (sums && row.is_null(1)) return;
               const int64_t time_us = row.number(1);
               add_crashes(counts, crashes, time_us, time_us);
               if (buckets.size == 0) return;
               const size_t bucket = (time_us - buckets.start_us) / buckets.width_us;
               counts.buckets[std::min(bucket, buckets.size - 1)] += crashes;
             });
  }

  void add_crashes(Counts& counts, uint64_t crashes, int64_t first_us, int64_t last_us) const {
    counts.crashes += crashes;
    if (!by_group_) return;
    counts.first_us = std::min(counts.first_us, first_us);
    counts.last_us = std::max(counts.last_us, last_us);
  }

  sql::Connection& sql_;
  CountRequest request_;
  bool by_group_;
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
