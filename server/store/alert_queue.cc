// The reports that the routes of alerts have yet to see, and what those ask about the past.
#include "server/store/outbox.h"
#include "server/store/tables.h"

namespace epitaph {
namespace {

using sql::Row;
using sql::Statement;

Statement rows_of(const GroupPart& part) {
  const auto is = [](const char* column, const std::optional<std::string>& value) {
    return value ? Statement(" AND ? = ?", Statement(column), *value) : Statement();
  };
  return {"reports r WHERE r.group_id = ? AND ? ? ?", part.group, part.filter.condition(),
          is("r.service", part.service), is("r.release", part.release)};
}

}  // namespace

std::map<int64_t, Arrival> AlertReader::queued(size_t limit) {
  std::map<int64_t, Arrival> found;
  sql_.run({"SELECT report, reason FROM alert_queue ORDER BY report LIMIT ?", limit},
           [&](const Row& row) { found[row.number(0)] = static_cast<Arrival>(row.number(1)); });
  return found;
}

std::vector<ReportRecord> AlertReader::matching(const std::vector<int64_t>& numbers,
                                                const Filter& filter) {
  std::vector<ReportRecord> found;
  sql_.run({"SELECT ? FROM reports r WHERE r.number IN (?) AND ? ORDER BY r.number",
            tables::report_columns(), numbers, filter.condition()},
           [&](const Row& row) { found.push_back(tables::read_report(row)); });
  return found;
}

// Like crashes come close together, so the newest reports are the likeliest to settle it.
bool AlertReader::has_routed(const GroupPart& part) {
  return sql_
      .number({"SELECT r.time_us FROM ? AND (SELECT count(*) FROM alert_queue q "
               "WHERE q.report = r.number AND q.reason <> ?) = 0 ORDER BY r.time_us DESC LIMIT 1",
               rows_of(part), static_cast<int>(Arrival::kMoreCrashes)})
      .has_value();
}

int64_t AlertReader::crashes(const GroupPart& part) {
  return sql_.number({"SELECT CAST(sum(r.crashes) AS BIGINT) FROM ?", rows_of(part)}).value_or(0);
}

Spread AlertReader::spread(const GroupPart& part) {
  Spread found;
  sql_.run({"SELECT CAST(sum(r.crashes) AS BIGINT), count(DISTINCT nullif(r.host, '')), "
            "count(DISTINCT r.service) FROM ?",
            rows_of(part)},
           [&](const Row& row) { found = {row.number(0), row.number(1), row.number(2)}; });
  return found;
}

std::map<std::string, int64_t> AlertReader::long_watches_ended(const Filter& filter,
                                                               int64_t least_us) {
  std::map<std::string, int64_t> found;
  sql_.run({"SELECT service, max(heard_us) FROM watches r WHERE state = ? "
            "AND heard_us - since_us >= ? AND ? GROUP BY service",
            name_of(WatchState::kEnded), least_us, filter.condition()},
           [&](const Row& row) { found[row.text(0)] = row.number(1); });
  return found;
}

std::optional<AlertMark> AlertReader::mark(std::string_view key) {
  std::optional<AlertMark> found;
  sql_.run({"SELECT time_us, amount FROM alert_marks WHERE key = ?", key},
           [&](const Row& row) { found = {row.number(0), row.number(1)}; });
  return found;
}

void AlertWriter::enqueue(const std::map<int64_t, Arrival>& reports) {
  std::vector<sql::Values> rows;
  rows.reserve(reports.size());
  for (const auto& [number, reason] : reports)
    rows.push_back({number, static_cast<int64_t>(reason)});
  sql_.insert("alert_queue", rows, "ON CONFLICT DO NOTHING");
}

void AlertWriter::dequeue(const std::vector<int64_t>& numbers) {
  sql_.run_for_list("DELETE FROM alert_queue WHERE report IN (?)", numbers);
}

void AlertWriter::set_mark(std::string_view key, const AlertMark& mark) {
  sql_.run(
      {"INSERT INTO alert_marks VALUES (?, ?, ?) ON CONFLICT (key) DO UPDATE "
       "SET time_us = excluded.time_us, amount = excluded.amount",
       key, mark.time_us, mark.amount});
}

bool AlertWriter::advance_mark(std::string_view key, int64_t amount) {
  return sql_
      .number({"INSERT INTO alert_marks VALUES (?, ?, ?) ON CONFLICT (key) DO UPDATE "
               "SET time_us = excluded.time_us, amount = excluded.amount "
               "WHERE alert_marks.amount = ? RETURNING amount",
               key, now_us(), amount + 1, amount})
      .has_value();
}

void AlertWriter::remove_mark(std::string_view key) {
  sql_.run({"DELETE FROM alert_marks WHERE key = ?", key});
}

void AlertWriter::remove_marks_before(int64_t time_us) {
  sql_.run({"DELETE FROM alert_marks WHERE time_us < ?", time_us});
}

}  // namespace epitaph
