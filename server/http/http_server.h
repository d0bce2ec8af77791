// The dashboard and the JSON form of the API. docs/http-api.md describes both.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "schema/base/result.h"
#include "server/api/api.h"
#include "server/api/tokens.h"

namespace epitaph {

struct HttpOptions {
  std::string host;
  uint16_t port = 0;  // zero for any
  // PEM files. With a certificate the server speaks TLS only, and with a CA it demands a client's.
  std::string certificate_file;
  std::string key_file;
  std::string client_ca_file;
  // Names by which browsers reach the server, beyond `host`, localhost and IP addresses.
  std::vector<std::string> allowed_hosts;
};

// Serves on threads of its own until it is destroyed. `api` and `tokens` must outlive it.
class HttpServer {
 public:
  static Result<std::unique_ptr<HttpServer>> start(Api& api, const Tokens& tokens,
                                                   const HttpOptions& options);
  ~HttpServer();

  uint16_t port() const;

 private:
  class Listener;

  explicit HttpServer(std::unique_ptr<Listener> listener);

  std::unique_ptr<Listener> listener_;
};

}  // namespace epitaph
