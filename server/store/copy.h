#pragma once

#include "server/store/sql.h"

namespace epitaph {

// Copies one moment of a database into an empty one of any kind, all or nothing. It changes nothing
// in the source, so the copy has the source's version.
Result<> copy_store(const sql::Connector& source, const sql::Connector& target);

}  // namespace epitaph
