// The reports that the routes of alerts have yet to see, and what those ask about the past.
#include <array>
#include <functional>

#include "server/store/outbox.h"
#include "server/store/tables.h"

namespace epitaph {
namespace {

using sql::Row;
using sql::Statement;

// Runs `select`, in which '?' is the condition that a report `r` matches and is in the part `p`.
// Its first column is p.n, and a row whose second is NULL is passed over.
void for_parts(sql::Connection& sql, std::string_view select, const Filter& filter,
               const GroupParts& parts,
               const std::function<void(const GroupPart&, const Row&)>& visit) {
  // A statement for each kind of part lets the database choose an index for it.
  constexpr std::array kKinds = {"", "AND r.service = p.service",
                                 "AND r.service = p.service AND r.release = p.release"};
  std::array<std::vector<Statement>, kKinds.size()> rows;
  std::vector<const GroupPart*> numbered;
  for (const GroupPart& part : parts) {
    rows.at(part.service.has_value() + part.release.has_value())
        .emplace_back("(?, ?, ?, ?, ?, ?)", numbered.size(), part.group, part.service.value_or(""),
                      part.release.value_or(""), part.since_us, part.before_us);
    numbered.push_back(&part);
  }
  for (size_t kind = 0; kind < kKinds.size(); ++kind) {
    if (rows[kind].empty()) continue;
    const Statement within(
        "r.group_id = p.id AND r.time_us >= p.since_us AND r.time_us < p.before_us ? AND ?",
        Statement(kKinds[kind]), filter.condition());
    sql.run({"WITH p (n, id, service, release, since_us, before_us) AS (VALUES ?) ?", rows[kind],
             Statement(select, within)},
            [&](const Row& row) {
              if (!row.is_null(1)) visit(*numbered.at(row.number(0)), row);
            });
  }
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
GroupParts AlertReader::routed(const Filter& filter, const GroupParts& parts) {
  static_assert(Arrival::kMoreCrashes == Arrival{0});
  GroupParts found;
  for_parts(sql_,
            "SELECT p.n, (SELECT r.time_us FROM reports r WHERE ? AND (SELECT count(*) "
            "FROM alert_queue q WHERE q.report = r.number AND q.reason <> 0) = 0 "
            "ORDER BY r.time_us DESC LIMIT 1) FROM p",
            filter, parts, [&](const GroupPart& part, const Row&) { found.insert(part); });
  return found;
}

std::map<GroupPart, int64_t> AlertReader::first_times(const Filter& filter,
                                                      const GroupParts& parts) {
  std::map<GroupPart, int64_t> found;
  for_parts(sql_, "SELECT p.n, (SELECT r.time_us FROM reports r WHERE ? ORDER BY 1 LIMIT 1) FROM p",
            filter, parts,
            [&](const GroupPart& part, const Row& row) { found[part] = row.number(1); });
  return found;
}

std::map<GroupPart, int64_t> AlertReader::crashes(const Filter& filter, const GroupParts& parts) {
  std::map<GroupPart, int64_t> found;
  for_parts(
      sql_, "SELECT p.n, (SELECT CAST(sum(r.crashes) AS BIGINT) FROM reports r WHERE ?) FROM p",
      filter, parts, [&](const GroupPart& part, const Row& row) { found[part] = row.number(1); });
  return found;
}

std::map<GroupPart, Spread> AlertReader::spreads(const Filter& filter, const GroupParts& parts) {
  std::map<GroupPart, Spread> found;
  for_parts(sql_,
            "SELECT p.n, CAST(sum(r.crashes) AS BIGINT), count(DISTINCT nullif(r.host, '')), "
            "count(DISTINCT r.service) FROM p CROSS JOIN reports r WHERE ? GROUP BY p.n",
            filter, parts, [&](const GroupPart& part, const Row& row) {
              found[part] = {row.number(1), row.number(2), row.number(3)};
            });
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
