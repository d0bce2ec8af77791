#pragma once

#include <memory>
#include <string>

#include "schema/base/result.h"
#include "schema/channel/address.h"
#include "server/api/api.h"

namespace epitaph {

// PEM files. With a certificate a server speaks TLS only, and with a CA it demands a client's.
struct TlsFiles {
  std::string certificate;
  std::string key;
  std::string client_ca;
};

// Serves the API over gRPC, with health checks and reflection, on threads of its own.
class RpcServer {
 public:
  // `api` outlives it. Port zero means any.
  static Result<std::unique_ptr<RpcServer>> start(Api& api, const NetworkAddress& address,
                                                  const TlsFiles& tls);
  // Lets calls that are under way finish, though the answer to a slow one is not sent.
  ~RpcServer();

  uint16_t port() const;

 private:
  struct Running;

  RpcServer();

  std::unique_ptr<Running> running_;
};

}  // namespace epitaph
