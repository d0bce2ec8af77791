#pragma once

#include <string>

#include "server/store/sql.h"

namespace epitaph::sql {

// Connects to a file in WAL mode with synchronous=FULL. Makes it, private to this user, if it is
// missing, and refuses the database of another program. Writers keep a file PATH-reserve beside it,
// whose space lets a full disk be freed.
Connector sqlite_connector(std::string path);

Result<std::unique_ptr<Connection>> sqlite_in_memory();

// Copies a database as it is at one moment, even while a server writes to it, into an empty file.
// It checks the copy.
Result<> copy_sqlite_database(const std::string& from, const std::string& to);

}  // namespace epitaph::sql
