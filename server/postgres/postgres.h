#pragma once

#include <string>
#include <string_view>

#include "server/store/sql.h"

namespace epitaph::sql {

bool is_postgres_url(std::string_view database);

// Connects through libpq. Of several hosts in the URL it takes the one that accepts writes, and a
// connection that was lost, as in a failover, is made again for the next transaction.
Connector postgres_connector(std::string url);

}  // namespace epitaph::sql
