#pragma once

#include <memory>

#include "schema/base/result.h"
#include "server/api/api.h"
#include "server/transport/certificates.h"
#include "server/transport/listener.h"

namespace epitaph {

// Serves the API over gRPC, with health checks and reflection, on threads of its own.
class RpcServer {
 public:
  // All three outlive it.
  static Result<std::unique_ptr<RpcServer>> start(Api& api, Listener& listener,
                                                  const Certificates& certificates);
  // Lets calls that are under way finish, though the answer to a slow one is not sent.
  ~RpcServer();

 private:
  struct Running;

  explicit RpcServer(Listener& listener);

  Listener& listener_;
  std::unique_ptr<Running> running_;
};

}  // namespace epitaph
