#pragma once

#include <memory>

#include "server/api/api.h"
#include "server/http/exchange.h"
#include "server/store/store.h"

namespace epitaph {

// Passes calls on, counts and times them, and logs those that fail through no fault of the caller.
class MeteredApi final : public Api {
 public:
  // Both outlive it.
  MeteredApi(Api& api, Store& store);
  ~MeteredApi() override;

  Status call(std::string_view token, const google::protobuf::Message& request,
              google::protobuf::Message& response) override;

  void count_expired(uint64_t reports);
  void count_events(const std::string& destination, const char* outcome, size_t events);

  // Answers Prometheus at /metrics.
  http::Response scrape(const http::Request& request) const;

 private:
  struct Meters;

  Api& api_;
  std::unique_ptr<Meters> meters_;
};

}  // namespace epitaph
