#pragma once

#include <string_view>

#include "server/api/api.h"
#include "server/http/exchange.h"

namespace epitaph::http {

// Answers a request for /api/v1/`route`. Blocks.
Response answer_api(Api& api, std::string_view token, std::string_view route,
                    const Request& request);

}  // namespace epitaph::http
