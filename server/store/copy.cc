#include "server/store/copy.h"

#include <array>

namespace epitaph {
namespace {

// A table that all shards share: its name, and a letter for each column: number, text or bytes.
struct Table {
  std::string_view name;
  std::string_view columns;
  // A column that counts up from zero, for a table too large to read at once.
  std::string_view counter;
};

constexpr auto kTables = std::to_array<Table>({{"terms", "nnt"},
                                               {"term_blocks", "nnb"},
                                               {"members", "nnn"},
                                               {"crash_groups", "ntttnnntnnnn"},
                                               {"signatures", "nn"},
                                               {"debug_files", "ttn"},
                                               {"debug_pieces", "tnnb", "piece"},
                                               {"outbox", "ttnnn"}});
constexpr int64_t kRowsAtOnce = 16;

void copy_table(const Table& table, sql::Connection& from, sql::Connection& to) {
  std::string insert = fmt::format("INSERT INTO {} VALUES (?1", table.name);
  for (size_t column = 2; column <= table.columns.size(); ++column)
    insert += fmt::format(", ?{}", column);
  insert += ')';
  const auto copy_row = [&](const sql::Row& row) {
    std::vector<sql::Value> values;
    for (const char type : table.columns) {
      const auto column = static_cast<int>(values.size());
      values.push_back(type == 'n'   ? sql::Value(row.number(column))
                       : type == 't' ? sql::Value(row.bytes(column))
                                     : sql::Value(sql::Bytes{row.bytes(column)}));
    }
    to.run(insert, sql::Values(values));
  };
  to.run(fmt::format("DELETE FROM {}", table.name));
  const std::string select = fmt::format("SELECT * FROM {}", table.name);
  if (table.counter.empty()) return from.run(select, {}, copy_row);
  const auto last = from.number(fmt::format("SELECT max({}) FROM {}", table.counter, table.name));
  const std::string range = fmt::format("{0} WHERE {1} >= ?1 AND {1} < ?2", select, table.counter);
  for (int64_t first = 0; first <= last.value_or(0) && !to.spoiled(); first += kRowsAtOnce) {
    from.run(range, {first, first + kRowsAtOnce}, copy_row);
  }
}

// The two stores need not have the same number of shards, so each report is added anew.
void copy_reports(Snapshot& from, Edit& to) {
  to.sql().run("UPDATE crash_groups SET total = 0");
  std::map<uint32_t, std::string> services;
  for (const Segment& segment : from.segments()) {
    for (uint32_t row = 0; row < kSegmentRows && !to.sql().spoiled(); row += kRowsAtOnce) {
      const int64_t first = segment.sequence(row);
      std::map<int64_t, std::string> bodies;
      from.sql().run("SELECT sequence, data FROM bodies WHERE sequence >= ?1 AND sequence < ?2",
                     {first, first + kRowsAtOnce},
                     [&](const sql::Row& body) { bodies[body.number(0)] = body.bytes(1); });
      for (ReportRecord& record : from.reports(first, first + kRowsAtOnce)) {
        const auto [service, is_new] = services.try_emplace(record.code(Field::kService));
        if (is_new) service->second = from.value({Field::kService, service->first});
        std::optional<std::string_view> body;
        if (record.stored) body = bodies[record.sequence];
        to.add(record, body, service->second);
      }
    }
  }
}

}  // namespace

Result<> copy_store(Store& source, Store& target) {
  return target.write([&](Edit& edit) {
    sql::Connection& to = edit.sql();
    if (edit.longest_shard() > 0 || to.number("SELECT 1 FROM debug_files LIMIT 1")) {
      return to.spoil(failure("the database to fill is not empty"));
    }
    const auto read = source.read([&](Snapshot& snapshot) {
      for (const Table& table : kTables) copy_table(table, snapshot.sql(), to);
      copy_reports(snapshot, edit);
      edit.set_custom_rules(snapshot.custom_rules());
    });
    if (!read) to.spoil(read.error());
  });
}

}  // namespace epitaph
