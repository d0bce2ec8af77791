#include "server/store/migrations.h"

#include <array>

#include "server/store/shards.h"

namespace epitaph {
namespace {

// Migration N takes a database from version N - 1 to N. A released one never changes.
constexpr std::array<std::string_view, 1> kMigrations = {R"(
-- These five are the sharded tables. `sequence` starts with the shard of the report's service.

-- A row outlives its body, so that counts survive retention. `terms` holds (field, code) pairs.
-- Writers keep ids unique, which an index of a partitioned table cannot do.
CREATE TABLE reports (
  sequence INTEGER PRIMARY KEY, id BLOB NOT NULL, time_us INTEGER NOT NULL,
  weight INTEGER NOT NULL, group_number INTEGER NOT NULL, stored INTEGER NOT NULL,
  terms BLOB NOT NULL);
CREATE INDEX reports_by_id ON reports (id);
CREATE TABLE bodies (sequence INTEGER PRIMARY KEY, data BLOB NOT NULL);
-- `reports` again, by column, for each full segment that starts at `sequence`.
CREATE TABLE segments (
  sequence INTEGER PRIMARY KEY, version INTEGER NOT NULL, first_us INTEGER NOT NULL,
  last_us INTEGER NOT NULL, reports INTEGER NOT NULL);
CREATE TABLE segment_columns (
  sequence INTEGER NOT NULL, field INTEGER NOT NULL, data BLOB NOT NULL,
  PRIMARY KEY (sequence, field));
-- The sums of each full run that starts at `sequence`. Zero stands for all services or all groups.
CREATE TABLE rollups (
  sequence INTEGER NOT NULL, service INTEGER NOT NULL, group_number INTEGER NOT NULL,
  data BLOB NOT NULL, PRIMARY KEY (sequence, service, group_number));

-- `version` changes with each write to the shard's reports.
CREATE TABLE shards (
  number INTEGER PRIMARY KEY, version INTEGER NOT NULL, next_sequence INTEGER NOT NULL,
  body_bytes INTEGER NOT NULL);
-- One row. `generation` changes with each write that outdates what a process may remember between
-- transactions: terms, rules and debug files.
CREATE TABLE state (generation INTEGER NOT NULL, rules TEXT NOT NULL);
INSERT INTO state VALUES (1, '');

-- Each field's values, numbered from 1.
CREATE TABLE terms (
  field INTEGER NOT NULL, code INTEGER NOT NULL, value TEXT NOT NULL,
  PRIMARY KEY (field, code)) WITHOUT ROWID;
CREATE UNIQUE INDEX terms_by_value ON terms (field, lower(value), value);
-- The values of a block of codes again, in lower case, each followed by a NUL.
CREATE TABLE term_blocks (
  field INTEGER NOT NULL, first_code INTEGER NOT NULL, data BLOB NOT NULL,
  PRIMARY KEY (field, first_code));
-- The sets that a term is in: the stacks that hold a function, for one.
CREATE TABLE members (
  field INTEGER NOT NULL, code INTEGER NOT NULL, set_code INTEGER NOT NULL,
  PRIMARY KEY (field, code, set_code)) WITHOUT ROWID;

CREATE TABLE crash_groups (
  number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, title TEXT NOT NULL,
  signature TEXT NOT NULL, captured INTEGER NOT NULL, state INTEGER NOT NULL,
  state_time_us INTEGER NOT NULL, resolved_in TEXT NOT NULL, known_releases INTEGER NOT NULL,
  total INTEGER NOT NULL, first_us INTEGER NOT NULL, last_us INTEGER NOT NULL);
CREATE TABLE signatures (hash INTEGER PRIMARY KEY, group_number INTEGER NOT NULL);
CREATE INDEX signatures_by_group ON signatures (group_number);

CREATE TABLE debug_files (build_id TEXT PRIMARY KEY, upload TEXT NOT NULL, level INTEGER NOT NULL);
CREATE TABLE debug_pieces (
  upload TEXT NOT NULL, piece INTEGER NOT NULL, time_us INTEGER NOT NULL, data BLOB NOT NULL,
  PRIMARY KEY (upload, piece));

-- Events that the webhook has yet to accept.
CREATE TABLE outbox (
  id TEXT PRIMARY KEY, payload TEXT NOT NULL, time_us INTEGER NOT NULL, due_us INTEGER NOT NULL,
  attempts INTEGER NOT NULL);
CREATE INDEX outbox_by_due ON outbox (due_us);
)"};
constexpr auto kVersion = static_cast<int64_t>(kMigrations.size());

int64_t stored_version(sql::Connection& sql) {
  const int64_t version = sql.number("SELECT max(version) FROM migrations").value_or(0);
  if (version > kVersion) {
    sql.spoil(failure("the database has version {}, from a later Epitaph; this one reads up to {}",
                      version, kVersion));
  }
  return version;
}

}  // namespace

Result<> migrate(sql::Connection& sql) {
  // The usual case takes no write lock.
  sql.begin(sql::Connection::Access::kRead);
  const int64_t seen = stored_version(sql);
  if (sql.finish() && seen == kVersion) return {};

  sql.begin(sql::Connection::Access::kWrite);
  sql.run(sql.in_dialect("CREATE TABLE IF NOT EXISTS migrations (version INTEGER PRIMARY KEY)"));
  for (int64_t version = stored_version(sql); version < kVersion; ++version) {
    std::string_view script = kMigrations[version];
    for (size_t end = 0; (end = script.find(";\n")) != script.npos; script.remove_prefix(end + 2)) {
      sql.run(sql.in_dialect(script.substr(0, end)));
    }
    sql.run("INSERT INTO migrations VALUES (?1)", {version + 1});
  }
  if (!sql.number("SELECT 1 FROM shards LIMIT 1")) {
    for (size_t shard = 0; shard < sql.shards(); ++shard) {
      sql.run("INSERT INTO shards VALUES (?1, 1, ?2, 0)", {shard, start_of_shard(shard)});
    }
  }
  return sql.finish();
}

}  // namespace epitaph
