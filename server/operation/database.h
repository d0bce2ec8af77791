// Databases by the names that users give them: a SQLite file's path, or a PostgreSQL URL.
#pragma once

#include <stop_token>
#include <string>

#include "server/store/sql.h"

namespace epitaph {

// Once `stopping` is set, it no longer waits for a database that is silent.
sql::Connector connector_for(const std::string& database, std::stop_token stopping = {});

// Copies the database `from`, which may be in use, to `to`, which must be new or empty. It never
// replaces a file, and the new one has its name only once it is whole. Call it before any thread
// exists.
Result<> copy_database(const std::string& from, const std::string& to);

}  // namespace epitaph
