#pragma once

#include <map>
#include <stop_token>
#include <string>
#include <vector>

#include "schema/base/deadline.h"
#include "server/service/service.h"
#include "server/store/store.h"

namespace epitaph {

// Asks debuginfod servers for the debug files that stored reports lack, and uploads what it gets.
// Belongs to one thread.
class DebuginfodClient {
 public:
  DebuginfodClient(Store& store, Service& service, std::vector<std::string> urls)
      : store_(store), service_(service), urls_(std::move(urls)) {}

  void fetch_missing(const std::stop_token& stop);

 private:
  Result<> fetch(const std::string& url, const std::string& build_id, const std::stop_token& stop);

  struct Miss {
    Deadline retry;
    std::chrono::seconds pause;
  };

  Store& store_;
  Service& service_;
  std::vector<std::string> urls_;
  Moment seen_;  // the builds of earlier reports are wanted, or were fetched
  std::map<std::string, Miss> wanted_;
};

}  // namespace epitaph
