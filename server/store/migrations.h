#pragma once

#include <cstdint>
#include <functional>

#include "server/store/sql.h"

namespace epitaph {

// Told, now and then, how many reports an upgrade has moved, of those that it found waiting.
using MigrationProgress = std::function<void(uint64_t moved, uint64_t total)>;

// Brings a new or older database to this version's tables, and refuses a later one. It works in
// steps that are each atomic, so it can be ended at any point and run again, also by several
// processes at once.
Result<> migrate(sql::Connection& sql, const MigrationProgress& progress);

// The rest is for the store's own files, within a transaction.

bool has_table(sql::Connection& sql, std::string_view name);
// Zero for an empty database. A later version than this program's fails the transaction.
int64_t schema_version(sql::Connection& sql);
// Runs the script that makes this version from the one before.
void apply_schema(sql::Connection& sql, int64_t version);
// Tells PostgreSQL's planner about rows that came in bulk.
void update_statistics(sql::Connection& sql);

// From version 1 to 2. The first follows the script. The second moves some reports and returns how
// many, or else drops the old tables.
void start_upgrade(sql::Connection& sql);
uint64_t continue_upgrade(sql::Connection& sql);
inline bool is_upgrading(sql::Connection& sql) { return has_table(sql, "v1_reports"); }

}  // namespace epitaph
