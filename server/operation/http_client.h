#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"

namespace epitaph {

struct HttpRequest {
  std::string url;
  std::optional<std::string> body;   // to POST; otherwise the request is a GET
  std::vector<std::string> headers;  // "Name: value"
  std::chrono::seconds timeout;
  // Takes the body, and returns false to give up. That of a failure comes only with an
  // HttpResponse to fill.
  std::function<bool(std::string_view)> on_data;
};

struct HttpResponse {
  long status = 0;  // zero if there was none
  std::chrono::seconds retry_after{0};
  std::string sentry_rate_limits;
};

// Fails unless the status is 2xx. It follows no redirect, which could lead to a host that the user
// did not name. The error does not repeat the URL, which may hold a secret. Each thread keeps its
// connections open.
Result<> send_request(const HttpRequest& request, std::stop_token stop,
                      HttpResponse* response = nullptr);

}  // namespace epitaph
