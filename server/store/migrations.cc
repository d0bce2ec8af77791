#include "server/store/migrations.h"

#include <absl/strings/str_replace.h>

#include <utility>

#include "schema/text/text.h"
#include "server/store/schemas.h"

namespace epitaph {
namespace {

using Access = sql::Connection::Access;

constexpr auto kVersion = static_cast<int64_t>(kSchemas.size());

std::string with_own_types(const sql::Connection& sql, std::string_view definition) {
  std::string text = sql::in_dialect(definition, sql.dialect());
  if (sql.dialect() == sql::Dialect::kSqlite) return text;
  return absl::StrReplaceAll(text, {{" INTEGER", " BIGINT"},
                                    {" BLOB", " BYTEA"},
                                    {" TEXT", " TEXT COLLATE \"C\""},
                                    {" WITHOUT ROWID", ""}});
}

// Only one process takes a step at a time. On PostgreSQL there may be no table to lock yet.
void begin_step(sql::Connection& sql) {
  sql.begin(Access::kMigrate);
  sql.run("SELECT {1|pg_advisory_xact_lock(x'45504954'::bigint)}");
}

// How many an upgrade has yet to move: -1 before it has begun, and nothing once it is over.
Result<std::optional<int64_t>> reports_left(sql::Connection& sql) {
  sql.begin(Access::kRead);
  std::optional<int64_t> left;
  if (schema_version(sql) < kVersion) left = -1;
  // Another process may drop that table at any time, which only SQLite's readers do not notice.
  if (is_upgrading(sql)) left = sql.number("SELECT {count(*) FROM v1_reports|0}");
  if (auto read = sql.finish(); !read) return read.error();
  return left;
}

}  // namespace

bool has_table(sql::Connection& sql, std::string_view name) {
  return sql
      .number({"SELECT 1 FROM {sqlite_schema WHERE name|pg_class WHERE pg_table_is_visible(oid) "
               "AND relname} = ?",
               name})
      .has_value();
}

int64_t schema_version(sql::Connection& sql) {
  if (!has_table(sql, "migrations")) return 0;
  const int64_t version = sql.number("SELECT max(version) FROM migrations").value_or(0);
  if (version > kVersion) {
    sql.fail(failure("the database has version {}, from a later Epitaph; this one reads up to {}",
                     version, kVersion));
  }
  return version;
}

void apply_schema(sql::Connection& sql, int64_t version) {
  sql.run(
      {with_own_types(sql, "CREATE TABLE IF NOT EXISTS migrations (version INTEGER PRIMARY KEY)")});
  std::string_view script = kSchemas.at(version - 1);
  for (size_t end = 0; (end = script.find(";\n")) != script.npos; script.remove_prefix(end + 2)) {
    const std::string statement = with_own_types(sql, script.substr(0, end));
    if (!trimmed(statement).empty()) sql.run({statement});
  }
  sql.run({"INSERT INTO migrations VALUES (?)", version});
  if (version == 2) start_upgrade(sql);
}

void update_statistics(sql::Connection& sql) {
  sql.run("{SELECT 1|ANALYZE reports, report_ids, annotations, stack_names, crash_groups, totals}");
}

Result<> migrate(sql::Connection& sql, const MigrationProgress& progress) {
  // The usual case takes no write lock.
  auto left = reports_left(sql);
  if (!left) return left.error();
  uint64_t moved = 0;
  uint64_t total = 0;
  for (bool is_current = !*left; !is_current;) {
    begin_step(sql);
    for (int64_t version = schema_version(sql); version < kVersion;) apply_schema(sql, ++version);
    const uint64_t step = is_upgrading(sql) ? continue_upgrade(sql) : 0;
    if (step && !total) total = step + sql.number("SELECT count(*) FROM v1_reports").value_or(0);
    if (auto done = sql.finish(); !done) {
      // Another process may keep the lock for as long as it gets on with the same work.
      const auto before = std::exchange(left, reports_left(sql));
      if (done.error().system_code == EBUSY && left && *left != *before) continue;
      return done;
    }
    is_current = step == 0;
    moved += step;
    if (step && progress) progress(moved, total);
  }
  if (moved) sql.shrink();
  if (sql.dialect() != sql::Dialect::kPostgres) return {};
  // pg_dump keeps the ids of another cluster's transactions, which may lie in this one's future.
  sql.begin(Access::kMigrate);
  sql.run(
      "UPDATE reports SET arrival = 0 "
      "WHERE arrival >= pg_snapshot_xmax(pg_current_snapshot())::text::bigint");
  return sql.finish();
}

}  // namespace epitaph
