#include "server/store/copy.h"

#include <array>

namespace epitaph {
namespace {

// A table's name, and a letter for each column: number, text or bytes.
struct Table {
  std::string_view name;
  std::string_view columns;
  // The first column of the key, for a table too large to read at once. It counts up from zero.
  std::string_view counter;
};

constexpr auto kTables = std::to_array<Table>({{"rules", "t"},
                                               {"reports", "nbnnnnb", "sequence"},
                                               {"bodies", "nb", "sequence"},
                                               {"terms", "nnt"},
                                               {"members", "nnn"},
                                               {"segments", "nnnnn"},
                                               {"segment_columns", "nnb", "segment"},
                                               {"crash_groups", "ntttnnntnnnn"},
                                               {"signatures", "nn"},
                                               {"debug_files", "ttn"},
                                               {"debug_pieces", "tnnb", "piece"},
                                               {"outbox", "ttnnn"},
                                               {"state", "nnnn"}});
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

}  // namespace

Result<> copy_store(Store& source, Store& target) {
  return target.write([&](Edit& edit) {
    sql::Connection& to = edit.sql();
    if (edit.next_sequence() > 0 || to.number("SELECT 1 FROM debug_files LIMIT 1")) {
      return to.spoil(failure("the database to fill is not empty"));
    }
    const auto read = source.read([&](Snapshot& snapshot) {
      for (const Table& table : kTables) copy_table(table, snapshot.sql(), to);
    });
    if (!read) to.spoil(read.error());
    edit.reload_state();
    edit.next_generation();
  });
}

}  // namespace epitaph
