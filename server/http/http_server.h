// HTTP/1.1 and HTTPS, for the dashboard with its JSON API and for the metrics.
#pragma once

#include <functional>
#include <memory>

#include "server/http/exchange.h"
#include "server/transport/certificates.h"
#include "server/transport/listener.h"

namespace epitaph {

// Serves on threads of its own until it is destroyed.
class HttpServer {
 public:
  // Called on several threads at once. It may block.
  using Handler = std::function<http::Response(const http::Request&)>;

  // The listener and the certificates outlive it.
  HttpServer(Handler handler, Listener& listener, const Certificates& certificates);
  ~HttpServer();

 private:
  class Loop;

  std::unique_ptr<Loop> loop_;
};

}  // namespace epitaph
