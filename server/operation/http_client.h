#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "schema/base/result.h"

namespace epitaph {

struct HttpRequest {
  std::string url;
  std::optional<std::string> json;  // to POST; otherwise the request is a GET
  std::chrono::seconds timeout;
  // Takes the body of a successful response, and returns false to give up.
  std::function<bool(std::string_view)> on_data;
};

// Fails unless the status is 2xx. It follows no redirect, which could lead to a host that the user
// did not name. The error does not repeat the URL, which may hold a secret.
Result<> send_request(const HttpRequest& request, std::stop_token stop);

}  // namespace epitaph
