#pragma once

#include <memory>
#include <string>

#include "server/api/api.h"
#include "server/api/tokens.h"

namespace epitaph {

class Store;

struct ServiceOptions {
  Tokens tokens;
  bool notify = false;            // whether reports are queued for the routes of alerts
  double reports_per_second = 0;  // zero for no limit
};

// The API on a store in this process, for gRPC, HTTP and crashctl's local mode alike.
class Service final : public Api {
 public:
  // The store outlives it.
  Service(Store& store, ServiceOptions options);
  ~Service() override;

  Status call(std::string_view token, const google::protobuf::Message& request,
              google::protobuf::Message& response) override;
  // For the server's own work, which needs no token.
  Status call_trusted(const google::protobuf::Message& request,
                      google::protobuf::Message& response);

  // What GetStatus tells uploaders to use. Thread-safe.
  void set_listen_address(std::string address);

 private:
  class Handlers;

  Tokens tokens_;
  std::unique_ptr<Handlers> handlers_;
};

}  // namespace epitaph
