// A request and its response, free of the HTTP library.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/api/status.h"

namespace epitaph::http {

using Pairs = std::vector<std::pair<std::string, std::string>>;

struct Request {
  std::string method;
  std::string path;  // decoded, as the parameters are
  Pairs parameters;
  std::string host;
  std::string origin;
  std::string fetch_site;
  std::string authorization;
  bool accepts_gzip = false;
  std::string body;
};

struct Response {
  unsigned status = 200;
  std::string_view type = "application/json";
  std::string body;
  Pairs headers;
};

// Sets the path and the parameters. Characters that should have been percent-encoded, as in a URL
// that someone typed, stand for themselves.
void read_target(std::string_view target, Request& request);

// {"error": {"message": ...}}
Response error_response(unsigned status, std::string_view message);
Response error_response(const Status& status);

}  // namespace epitaph::http
