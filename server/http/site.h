#pragma once

#include <string>
#include <vector>

#include "server/http/exchange.h"
#include "server/http/http_server.h"

namespace epitaph::http {

// Decides who gets which answer. Any thread may ask, and an answer can block.
class Site {
 public:
  Site(Api& api, const Tokens& tokens, const HttpOptions& options);

  Response answer(const Request& request) const;

 private:
  bool is_named(std::string_view authority) const;
  bool serves_host(std::string_view authority) const;
  bool is_own_origin(const Request& request) const;

  Api& api_;
  const Tokens& tokens_;
  std::string listen_host_;
  std::vector<std::string> names_;
};

// The headers that every response has, also one that refuses a request unread.
void add_security_headers(Response& response);

}  // namespace epitaph::http
