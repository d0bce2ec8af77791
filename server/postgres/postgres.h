#pragma once

#include <stop_token>
#include <string>
#include <string_view>

#include "server/store/sql.h"

namespace epitaph::sql {

bool is_postgres_url(std::string_view database);

// Connects through libpq. Of several hosts in the URL it takes the one that accepts writes, and a
// connection that was lost, as in a failover, is made again for the next transaction. It keeps
// nothing in a session, so a pooler may give each transaction another. Every wait has a deadline,
// and a short one once `stopping` is set.
Connector postgres_connector(std::string url, std::stop_token stopping = {});

}  // namespace epitaph::sql
