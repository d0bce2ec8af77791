#include "server/store/reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "server/store/tables.h"

namespace epitaph {

using sql::Row;
using sql::Statement;

const Statement& tables::report_columns() {
  static const Statement columns(
      fmt::format("r.number, r.id, r.time_us, r.crashes, r.group_id, r.body_bytes, r.pid, "
                  "r.process_mark, r.stack, r.build_set, r.{}",
                  fmt::join(kFieldNames, ", r.")));
  return columns;
}

ReportRecord tables::read_report(const Row& row) {
  ReportRecord record{row.number(0), row.text(1),   row.number(2), row.number(3), row.text(4),
                      row.number(5), row.number(6), row.number(7), row.text(8),   row.text(9)};
  int column = 10;
  for (std::string& field : record.fields) field = row.bytes(column++);
  return record;
}

GroupRecord tables::read_group(const Row& row) {
  const auto state = std::ranges::find(kStateNames, row.bytes(4)) - kStateNames.begin();
  GroupRecord group{row.text(0),
                    row.text(1),
                    row.text(2),
                    row.number(3) != 0,
                    static_cast<GroupState>(state % kStateNames.size() + 1),
                    row.number(5),
                    row.text(6),
                    row.number(7),
                    row.text(8),
                    row.text(9)};
  if (group.ignored_until_us > 0 && group.ignored_until_us <= now_us()) {
    group.state = GroupState::kOpen;
    group.state_time_us = std::exchange(group.ignored_until_us, 0);
  }
  return group;
}

int64_t Reader::generation() { return sql_.number("SELECT generation FROM state").value_or(0); }
std::string Reader::custom_rules() { return sql_.bytes("SELECT rules FROM state").value_or(""); }

StoreStatus Reader::status() {
  StoreStatus status;
  for (size_t state = 0; state < kStateNames.size(); ++state) {
    status.groups.at(state) = sql_.number({"SELECT count(*) FROM crash_groups g WHERE ? = ?",
                                           tables::present_state(), kStateNames.at(state)})
                                  .value_or(0);
  }
  // Each of these keys is a column of `reports` too.
  const auto total = [&](std::string_view key) {
    return sql_
        .number({"SELECT CAST(sum(amount) AS BIGINT) FROM (SELECT amount FROM totals "
                 "WHERE key = ? AND group_id = ? UNION ALL SELECT ? FROM reports WHERE ?) AS parts",
                 key, tables::kAllGroups, Statement(key), tables::is_untallied("number")})
        .value_or(0);
  };
  status.crashes = total(tables::kCrashesKey);
  status.pending_events = sql_.number("SELECT count(*) FROM outbox").value_or(0);
  status.debug_file_bytes =
      sql_.number("SELECT CAST(sum(length(data)) AS BIGINT) FROM debug_pieces").value_or(0);
  // PostgreSQL keeps the space of freed rows for new ones, so bodies count by their own size.
  const Statement used =
      sql_.dialect() == sql::Dialect::kSqlite
          ? Statement(
                "SELECT (page_count - freelist_count) * page_size - ? "
                "FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
                status.debug_file_bytes)
          : Statement(
                "SELECT CAST(pg_database_size(current_database()) + ? - sum(pg_table_size(relid)) "
                "AS BIGINT) FROM (SELECT relid FROM pg_partition_tree('bodies') "
                "UNION SELECT 'bodies' UNION SELECT 'debug_pieces') AS parts",
                total(tables::kBodyBytesKey));
  status.report_bytes = sql_.number(used).value_or(0);
  return status;
}

// On PostgreSQL a report's arrival is the id of the transaction that added it.
Moment Reader::moment() {
  std::vector<int64_t> arrivals = sql_.numbers(
      "{SELECT last + 1 FROM report_numbers|"
      "SELECT pg_snapshot_xip(pg_current_snapshot())::text::bigint "
      "UNION SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint ORDER BY 1}");
  if (arrivals.empty()) return {};
  return {arrivals.back(), {arrivals.begin(), arrivals.end() - 1}};
}

bool Reader::has_arrivals_after(const Moment& moment) {
  return report_count(Filter::arrived_after(moment)) > 0;
}

// SQLite would read any range through the index, which takes twice as long for each report.
Filter Reader::during(std::optional<int64_t> since_us, std::optional<int64_t> until_us) {
  if (!since_us && !until_us) return {};
  const bool holds_most =
      sql_.dialect() == sql::Dialect::kSqlite &&
      sql_.number(
          {"SELECT 2 * sum(amount * (CAST(value AS INTEGER) BETWEEN ? AND ?)) > sum(amount) "
           "FROM totals WHERE key = ? AND group_id = ?",
           since_us.value_or(0) / kDayUs + 1, until_us.value_or(INT64_MAX) / kDayUs - 1,
           tables::kDayKey, tables::kAllGroups}) == 1;
  std::vector<Filter> bounds;
  if (since_us) bounds.push_back(Filter::since(*since_us));
  if (until_us) bounds.push_back(Filter::before(*until_us));
  for (Filter& bound : bounds) bound = holds_most ? bound.likely() : bound;
  return Filter::all_of(bounds);
}

std::vector<ReportRecord> Reader::reports(const Filter& filter, Order order, size_t limit,
                                          size_t offset) {
  const Statement by = order == Order::kNewest   ? "r.time_us DESC, r.number DESC"
                       : order == Order::kOldest ? "r.time_us, r.number"
                                                 : "r.number";
  std::vector<ReportRecord> found;
  sql_.run({"SELECT ? FROM reports r WHERE ? ORDER BY ? LIMIT ? OFFSET ?", tables::report_columns(),
            filter.condition(), by, limit, offset},
           [&](const Row& row) { found.push_back(tables::read_report(row)); });
  return found;
}

std::optional<ReportRecord> Reader::first_report(const Filter& filter, Order order) {
  std::vector<ReportRecord> found = reports(filter, order, 1);
  if (found.empty()) return std::nullopt;
  return std::move(found[0]);
}

std::vector<int64_t> Reader::report_numbers(const Filter& filter) {
  auto numbers = sql_.numbers({"SELECT r.number FROM reports r WHERE ?", filter.condition()});
  std::ranges::sort(numbers);
  return numbers;
}

uint64_t Reader::report_count(const Filter& filter) {
  return sql_.number({"SELECT count(*) FROM reports r WHERE ?", filter.condition()}).value_or(0);
}

int64_t Reader::last_report_number() {
  return sql_.number("SELECT max(number) FROM reports").value_or(0);
}

void Reader::load_annotations(std::vector<ReportRecord>& records) {
  std::vector<int64_t> numbers;
  std::map<int64_t, ReportRecord*> by_number;
  for (ReportRecord& record : records) by_number[numbers.emplace_back(record.number)] = &record;
  sql_.run_for_list("SELECT report, key, value FROM annotations WHERE report IN (?)", numbers,
                    [&](const Row& row) {
                      by_number.at(row.number(0))->annotations.emplace(row.text(1), row.text(2));
                    });
}

std::optional<std::string> Reader::body(int64_t number) {
  return sql_.bytes({"SELECT data FROM bodies WHERE report = ?", number});
}

std::map<std::string, std::string> Reader::latest_reports(
    const Filter& filter, const std::map<std::string, int64_t>& last_us) {
  std::vector<Statement> rows;
  rows.reserve(last_us.size());
  for (const auto& [group, time_us] : last_us) rows.emplace_back("(?, ?)", group, time_us);
  std::map<std::string, std::string> found;
  if (rows.empty()) return found;
  sql_.run({"WITH page (id, last_us) AS (VALUES ?) SELECT page.id, (SELECT r.id FROM reports r "
            "WHERE r.group_id = page.id AND r.time_us <= page.last_us AND ? "
            "ORDER BY r.time_us DESC, r.number DESC LIMIT 1) FROM page",
            rows, (Filter::has_body() && filter).condition()},
           [&](const Row& row) { found[row.text(0)] = row.text(1); });
  return found;
}

std::map<std::string, int64_t> Reader::first_times_of_releases(
    const Filter& filter, const std::vector<std::string>& pairs) {
  std::vector<Statement> rows;
  for (const std::string_view pair : pairs) {
    const size_t separator = pair.find(kPairSeparator);
    rows.emplace_back("(?, ?, ?)", pair, pair.substr(0, separator), pair.substr(separator + 1));
  }
  std::map<std::string, int64_t> found;
  if (rows.empty()) return found;
  sql_.run({"WITH p (pair, service, release) AS (VALUES ?) SELECT p.pair, (SELECT r.time_us "
            "FROM reports r WHERE r.release = p.release AND r.service = p.service AND ? "
            "ORDER BY r.time_us LIMIT 1) FROM p",
            rows, filter.condition()},
           [&](const Row& row) {
             if (!row.is_null(1)) found[row.text(0)] = row.number(1);
           });
  return found;
}

std::optional<int64_t> Reader::release_known_since(std::string_view release) {
  return sql_.number({"SELECT known_since_us FROM releases WHERE release = ?", release});
}

std::map<std::string, GroupRecord> Reader::groups(const std::vector<std::string>& ids) {
  std::map<std::string, GroupRecord> found;
  sql_.run_for_list(
      fmt::format("SELECT {} FROM crash_groups g WHERE id IN (?)", tables::kGroupColumns), ids,
      [&](const Row& row) { found[row.text(0)] = tables::read_group(row); });
  return found;
}

std::map<std::string, ReleaseName> Reader::first_releases(const std::vector<std::string>& ids) {
  std::map<std::string, ReleaseName> found;
  sql_.run_for_list(
      fmt::format("SELECT id, {}, {} FROM crash_groups g WHERE id IN (?)",
                  tables::of_first_release("service"), tables::of_first_release("release")),
      ids, [&](const Row& row) { found[row.text(0)] = {row.text(1), row.text(2)}; });
  return found;
}

bool Reader::had_service_or_release(const std::string& group, const ReportRecord& like,
                                    int64_t before_us) {
  return sql_
      .number({"SELECT time_us FROM reports WHERE group_id = ? AND time_us <= ? "
               "AND (service = ? OR release = ?) ORDER BY time_us DESC LIMIT 1",
               group, before_us, like[Field::kService], like[Field::kRelease]})
      .has_value();
}

std::vector<NoteRecord> Reader::notes(const std::string& group) {
  std::vector<NoteRecord> found;
  sql_.run({"SELECT id, time_us, author, text FROM notes WHERE group_id = ? ORDER BY 2, 1", group},
           [&](const Row& row) {
             found.push_back({row.text(0), row.number(1), row.text(2), row.text(3)});
           });
  return found;
}

std::map<std::string, size_t> Reader::note_counts(const std::vector<std::string>& groups) {
  std::map<std::string, size_t> found;
  sql_.run_for_list("SELECT group_id, count(*) FROM notes WHERE group_id IN (?) GROUP BY 1", groups,
                    [&](const Row& row) { found[row.text(0)] = row.number(1); });
  return found;
}

std::vector<std::string> Reader::groups_matching(const Filter& filter) {
  return sql_.texts({"SELECT * FROM (SELECT id AS group_id FROM crash_groups) r WHERE ? ORDER BY 1",
                     filter.condition()});
}

std::vector<std::string> Reader::groups_with_prefix(std::string_view lower_case_hex) {
  const Statement starts = tables::has_prefix("id", lower_case_hex);
  auto ids = sql_.texts({"SELECT id FROM crash_groups WHERE ? ORDER BY id", starts});
  if (!ids.empty()) return ids;
  std::set<std::string> successors;
  for (const auto& id : sql_.texts({"SELECT DISTINCT id FROM group_moves WHERE ?", starts})) {
    if (auto successor = successor_of(id)) successors.insert(std::move(*successor));
  }
  return {successors.begin(), successors.end()};
}

// Depth first, the way that most reports took.
std::optional<std::string> Reader::successor_of(const std::string& group) {
  std::set<std::string> seen;
  for (std::vector<std::string> waiting = {group}; !waiting.empty();) {
    std::string id = std::move(waiting.back());
    waiting.pop_back();
    if (!seen.insert(id).second) continue;
    if (!groups({id}).empty()) return id;
    std::ranges::move(
        sql_.texts({"SELECT new_id FROM group_moves WHERE id = ? ORDER BY reports, new_id", id}),
        std::back_inserter(waiting));
  }
  return std::nullopt;
}

bool Reader::has_annotation_key(std::string_view key) {
  return annotation_keys(key, 1) == std::vector{std::string(key)};
}

// It seeks each next key, since a key may have any number of values.
std::vector<std::string> Reader::annotation_keys(std::string_view prefix, size_t limit) {
  const std::string least(prefix);
  const std::string most = least + "\U0010FFFF";
  return sql_.texts(
      {"WITH RECURSIVE found (key, n) AS (SELECT (SELECT min(key) FROM totals WHERE key >= ?), 1 "
       "UNION ALL SELECT (SELECT min(key) FROM totals WHERE key > found.key), n + 1 FROM found "
       "WHERE key <= ? AND n < ?) SELECT substr(key, 2) FROM found WHERE key <= ? "
       "UNION SELECT key FROM annotations WHERE ? AND key >= ? AND key <= ? ORDER BY 1 LIMIT ?",
       '@' + least, '@' + most, limit, '@' + most, tables::is_untallied("report"), least, most,
       limit});
}

std::vector<std::string> Reader::stack_names(bool modules, const std::string& glob, size_t limit) {
  return sql_.texts({"SELECT DISTINCT name FROM stack_names WHERE kind = ? AND ? LIMIT ?",
                     std::string_view(modules ? "module" : "function"),
                     tables::like("name", {glob}), limit});
}

}  // namespace epitaph
