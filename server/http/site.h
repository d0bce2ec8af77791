// The dashboard and the JSON form of the API. docs/http-api.md describes both.
#pragma once

#include <string>
#include <vector>

#include "server/api/tokens.h"
#include "server/http/exchange.h"

namespace epitaph::http {

// Decides who gets which answer. Any thread may ask, and an answer can block.
class Site {
 public:
  // `api` and `tokens` outlive it. Browsers reach it by `names`, beyond the host that it listens
  // on, localhost and IP addresses.
  Site(Api& api, const Tokens& tokens, std::string_view listen_host,
       const std::vector<std::string>& names);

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
