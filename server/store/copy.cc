#include "server/store/copy.h"

#include <fmt/format.h>

#include <deque>

#include "server/store/migrations.h"
#include "server/store/sqlite.h"

namespace epitaph {
namespace {

using Access = sql::Connection::Access;
using sql::Row;

constexpr size_t kBytesAtOnce = 4 << 20;

struct Table {
  std::string name;
  std::vector<std::string> columns;
  std::vector<std::string> types;
};

// The tables of a version that both databases have, as its scripts make them in SQLite.
Result<std::vector<Table>> tables_of(int64_t version) {
  auto blank = sql::sqlite_in_memory();
  if (!blank) return blank.error();
  sql::Connection& sql = **blank;
  sql.begin(Access::kMigrate);
  for (int64_t made = 0; made < version;) apply_schema(sql, ++made);
  if (is_upgrading(sql)) continue_upgrade(sql);
  std::vector<Table> tables;
  sql.run(
      "SELECT t.name, c.name, c.type FROM sqlite_schema t, pragma_table_info(t.name) c WHERE "
      "t.type = 'table' AND t.name NOT IN ('migrations', 'report_numbers') ORDER BY t.name, c.cid",
      [&](const Row& row) {
        if (tables.empty() || tables.back().name != row.bytes(0)) tables.push_back({row.text(0)});
        tables.back().columns.push_back(row.text(1));
        tables.back().types.push_back(row.text(2));
      });
  if (auto read = sql.finish(); !read) return read.error();
  return tables;
}

void copy_table(const Table& table, sql::Connection& from, sql::Connection& to) {
  const std::string columns = fmt::format("{}", fmt::join(table.columns, ", "));
  std::vector<sql::Values> rows;
  std::deque<std::string> blobs;
  size_t bytes = 0;
  const auto flush = [&] {
    to.insert(fmt::format("{} ({})", table.name, columns), rows);
    if (to.failed()) from.fail(failure("the copy was given up"));
    rows.clear();
    blobs.clear();
    bytes = 0;
  };
  to.run({"DELETE FROM " + table.name});
  from.run({fmt::format("SELECT {} FROM {}", columns, table.name)}, [&](const Row& row) {
    sql::Values& values = rows.emplace_back();
    for (const std::string& type : table.types) {
      const auto column = static_cast<int>(values.size());
      bytes += sizeof(sql::Value) + (type == "INTEGER" ? 0 : row.bytes(column).size());
      values.push_back(type == "INTEGER" ? sql::Value(row.number(column))
                       : type == "TEXT"  ? sql::Value(row.text(column))
                                         : sql::Bytes{blobs.emplace_back(row.bytes(column))});
    }
    if (bytes > kBytesAtOnce) flush();
  });
  flush();
}

// A server may have made the tables already. They are made anew unless they have the same version.
void prepare_target(sql::Connection& to, int64_t version) {
  int64_t made = schema_version(to);
  if (made && (is_upgrading(to) || to.number("SELECT 1 FROM reports LIMIT 1") ||
               to.number("SELECT 1 FROM debug_files LIMIT 1"))) {
    return to.fail(failure("the database to fill is not empty"));
  }
  if (made > version) {
    const auto tables = tables_of(made);
    if (!tables) return to.fail(tables.error());
    for (const Table& table : *tables) to.run({"DROP TABLE " + table.name});
    to.run("DROP {TABLE|SEQUENCE} report_numbers");
    to.run("DROP TABLE migrations");
    made = 0;
  }
  while (made < version) apply_schema(to, ++made);
  if (is_upgrading(to)) continue_upgrade(to);
}

void copy_tables(sql::Connection& from, sql::Connection& to) {
  const int64_t version = schema_version(from);
  if (version == 0) from.fail(failure("the database to copy is empty"));
  if (is_upgrading(from)) {
    from.fail(failure("the database to copy is being upgraded: let a server finish that first"));
  }
  if (from.failed()) return;
  const auto tables = tables_of(version);
  if (!tables) return to.fail(tables.error());
  prepare_target(to, version);
  for (const Table& table : *tables) copy_table(table, from, to);
  if (version == 1) return;
  to.run(
      "{UPDATE report_numbers SET last = (SELECT coalesce(max(number), 0) FROM reports)|"
      "SELECT setval('report_numbers', max(number)) FROM reports}");
  update_statistics(to);
}

}  // namespace

Result<> copy_store(const sql::Connector& source, const sql::Connector& target) {
  const auto from = source();
  if (!from) return from.error();
  const auto to = target();
  if (!to) return to.error();
  (*from)->begin(Access::kCopy);
  (*to)->begin(Access::kMigrate);
  copy_tables(**from, **to);
  if (const auto read = (*from)->finish(); !read) (*to)->fail(read.error());
  return (*to)->finish();
}

}  // namespace epitaph
