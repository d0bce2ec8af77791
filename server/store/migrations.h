#pragma once

#include "server/store/sql.h"

namespace epitaph {

// Brings a new or older database to this version's tables, in one transaction. Refuses a later one.
Result<> migrate(sql::Connection& sql);

}  // namespace epitaph
