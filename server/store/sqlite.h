#pragma once

#include <string>

#include "server/store/sql.h"

namespace epitaph::sql {

// Connects to a file in WAL mode with synchronous=FULL. Makes it, private to this user, if it is
// missing, and refuses the database of another program.
Connector sqlite_connector(std::string path);

// Copies a database as it is at one moment, even while a server writes to it, and checks the copy.
// Never replaces an existing file, and leaves none behind when it fails.
Result<> copy_sqlite_database(const std::string& from, const std::string& to);

}  // namespace epitaph::sql
