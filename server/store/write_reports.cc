// Adding, changing and removing reports.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "schema/text/text.h"
#include "server/store/packed_annotations.h"
#include "server/store/tables.h"
#include "server/store/writer.h"

namespace epitaph {
namespace {

using sql::Row;
using sql::Values;

// Adding each report to the totals as it arrives would halve the rate of ingest, and would make
// writers wait for each other's rows.
constexpr int64_t kTallyInterval = 4096;

const std::string& changing_columns() {
  static const std::string columns = fmt::format(
      "crashes, group_id, body_bytes, pid, process_mark, stack, build_set, {}, search, "
      "packed_annotations",
      fmt::join(kFieldNames, ", "));
  return columns;
}

Values changing_values(const ReportRecord& record) {
  Values values = {record.crashes,      record.group, record.body_bytes, record.pid,
                   record.process_mark, record.stack, record.build_set};
  values.reserve(values.size() + record.fields.size() + 5);
  values.insert(values.end(), record.fields.begin(), record.fields.end());
  std::string search;
  for (const Field field : tables::kSearchedFields) (search += record[field]) += '\n';
  for (const auto& [key, value] : record.annotations) (search += value) += '\n';
  values.emplace_back(lower_case(search));
  values.emplace_back(packed::pack(record.annotations));
  return values;
}

// Leaves the entries whose ids the query does not find.
template <typename T>
void drop_known(sql::Connection& sql, std::string_view query, std::map<std::string, T>& by_id) {
  by_id.erase("");
  std::vector<std::string> ids;
  ids.reserve(by_id.size());
  for (const auto& [id, content] : by_id) ids.push_back(id);
  sql.run_for_list(query, ids, [&](const Row& row) { by_id.erase(row.text(0)); });
}

void add_stacks(sql::Connection& sql, std::map<std::string, const StackRecord*> stacks) {
  drop_known(sql, "SELECT id FROM stacks WHERE id IN (?)", stacks);
  std::vector<Values> rows;
  std::vector<Values> names;
  for (const auto& [id, stack] : stacks) {
    rows.push_back({id, lower_case(fmt::format("{}\n{}", fmt::join(stack->functions, "\n"),
                                               fmt::join(stack->modules, "\n")))});
    for (const std::string& name : stack->functions) names.push_back({id, "function", name});
    for (const std::string& name : stack->modules) names.push_back({id, "module", name});
  }
  sql.insert("stacks", rows, "ON CONFLICT DO NOTHING");
  sql.insert("stack_names", names, "ON CONFLICT DO NOTHING");
}

void add_build_sets(sql::Connection& sql, std::map<std::string, const BuildSet*> sets) {
  drop_known(sql, "SELECT id FROM build_sets WHERE id IN (?)", sets);
  std::vector<Values> rows;
  for (const auto& [id, builds] : sets) {
    for (const std::string& build : *builds) rows.push_back({id, build});
  }
  sql.insert("build_sets", rows, "ON CONFLICT DO NOTHING");
}

std::vector<int64_t> take_numbers(sql::Connection& sql, size_t count) {
  if (sql.dialect() == sql::Dialect::kPostgres) {
    return sql.numbers({"SELECT nextval('report_numbers') FROM generate_series(1, ?)", count});
  }
  std::vector<int64_t> numbers(count);
  const auto last = sql.number({"UPDATE report_numbers SET last = last + ? RETURNING last", count});
  std::iota(numbers.begin(), numbers.end(), last.value_or(0) - count + 1);
  return numbers;
}

}  // namespace

std::map<std::string, int64_t> Writer::find_reports(const std::vector<std::string>& ids) {
  std::map<std::string, int64_t> found;
  sql_.run_for_list("SELECT id, report FROM report_ids WHERE id IN (?)", ids,
                    [&](const Row& row) { found[row.text(0)] = row.number(1); });
  return found;
}

std::vector<ReportRecord> Writer::hold_reports(const std::vector<int64_t>& numbers) {
  std::vector<ReportRecord> records;
  sql_.run_for_list("SELECT " + tables::report_columns().text() +
                        " FROM reports r WHERE number IN (?) ORDER BY number {|FOR UPDATE}",
                    numbers, [&](const Row& row) { records.push_back(tables::read_report(row)); });
  load_annotations(records);
  std::set<int64_t> untallied;
  sql_.run_for_list("DELETE FROM untallied WHERE report IN (?) RETURNING report", numbers,
                    [&](const Row& row) { untallied.insert(row.number(0)); });
  for (const ReportRecord& record : records) {
    if (untallied.contains(record.number)) tally(record, 1);
  }
  return records;
}

void Writer::add_reports(std::span<NewReport* const> reports) {
  if (reports.empty()) return;
  const std::vector<int64_t> numbers = take_numbers(sql_, reports.size());
  if (failed()) return;
  std::vector<Values> ids;
  std::vector<Values> rows;
  std::vector<Values> untallied;
  for (NewReport* report : reports) {
    ReportRecord& record = report->record;
    record.group = current(record.group);
    record.number = numbers.at(rows.size());
    record.body_bytes = std::ssize(report->body);
    ids.push_back({record.id, record.number});
    Values& row = rows.emplace_back(changing_values(record));
    row.insert(row.end(), {record.number, record.id, record.time_us});
    untallied.push_back({record.number});
    is_tally_due_ |= record.number % kTallyInterval == 0;
  }
  // Of two writers that bring the same reports, the second waits here, and then fails.
  std::ranges::sort(ids, {},
                    [](const Values& id) -> auto& { return std::get<std::string>(id[0]); });
  sql_.insert("report_ids", ids);
  sql_.insert("reports (" + changing_columns() + ", number, id, time_us)", rows);
  sql_.insert("untallied", untallied);
  add_details(std::vector<const NewReport*>(reports.begin(), reports.end()));
}

void Writer::add_details(std::span<const NewReport* const> reports) {
  std::vector<Values> bodies;
  std::vector<Values> annotations;
  std::map<std::string, const StackRecord*> stacks;
  std::map<std::string, const BuildSet*> build_sets;
  std::set<std::string> releases;
  for (const NewReport* report : reports) {
    const auto& [record, stack, builds, body] = *report;
    if (!body.empty()) bodies.push_back({record.number, record.time_us, sql::Bytes{body}});
    for (const auto& [key, value] : record.annotations) {
      annotations.push_back({record.number, key, value, record.time_us});
    }
    stacks.emplace(record.stack, &stack);
    build_sets.emplace(record.build_set, &builds);
    if (!record[Field::kRelease].empty()) releases.insert(record[Field::kRelease]);
  }
  sql_.insert("bodies", bodies);
  sql_.insert("annotations", annotations);
  add_stacks(sql_, std::move(stacks));
  add_build_sets(sql_, std::move(build_sets));
  std::vector<Values> rows;
  rows.reserve(releases.size());
  for (const std::string& release : releases) rows.push_back({release, now_us()});
  sql_.insert("releases", rows, "ON CONFLICT DO NOTHING");
}

void Writer::update_report(const ReportRecord& before, const NewReport& after) {
  ReportRecord record = after.record;
  record.body_bytes = after.body.empty() ? before.body_bytes : std::ssize(after.body);
  if (record == before && after.body.empty()) return;
  sql_.run(
      {"UPDATE reports SET (" + changing_columns() + ") = (?) WHERE number = ? AND time_us = ?",
       changing_values(record), before.number, before.time_us});
  ReportRecord moved = before;
  moved.group = record.group;
  if (record != moved || !after.body.empty()) {
    sql_.run({"DELETE FROM annotations WHERE report = ?", before.number});
    if (!after.body.empty()) sql_.run({"DELETE FROM bodies WHERE report = ?", before.number});
    add_details(std::array{&after});
  }
  tally(before, -1);
  tally(record, 1);
  if (const std::string& from = current(before.group); from != record.group) {
    ++departures_[from][record.group];
  }
}

size_t Writer::expire_reports(const std::vector<int64_t>& numbers) {
  size_t expired = 0;
  for (const ReportRecord& record : hold_reports(numbers)) {
    add_to_total(tables::kBodyBytesKey, record.group, "", -record.body_bytes);
    expired += record.body_bytes > 0;
  }
  sql_.run_for_list("DELETE FROM bodies WHERE report IN (?)", numbers);
  sql_.run_for_list("UPDATE reports SET body_bytes = 0 WHERE number IN (?)", numbers);
  return expired;
}

size_t Writer::remove_reports(const std::vector<int64_t>& numbers) {
  std::vector<std::string> ids;
  std::set<std::string> releases;
  for (const ReportRecord& record : hold_reports(numbers)) {
    ids.push_back(record.id);
    releases.insert(record[Field::kRelease]);
    tally(record, -1);
    departures_.try_emplace(record.group);
  }
  sql_.run_for_list("DELETE FROM bodies WHERE report IN (?)", numbers);
  sql_.run_for_list("DELETE FROM annotations WHERE report IN (?)", numbers);
  sql_.run_for_list("DELETE FROM reports WHERE number IN (?)", numbers);
  sql_.run_for_list("DELETE FROM report_ids WHERE id IN (?)", ids);
  sql_.run_for_list(
      "DELETE FROM releases WHERE release IN (?) "
      "AND NOT EXISTS (SELECT 1 FROM reports r WHERE r.release = releases.release)",
      std::vector(releases.begin(), releases.end()));
  return ids.size();
}

}  // namespace epitaph
