#pragma once

#include <string>
#include <vector>

#include "schema/base/result.h"
#include "server/admin/retention.h"
#include "server/operation/credentials.h"

namespace epitaph {

// As the flags give them. An empty string means none.
struct ServerOptions {
  std::string database;
  std::string listen = ":7450";
  std::string http;
  std::vector<std::string> http_hosts;
  std::string metrics;
  std::string tokens_file;
  TlsFiles tls;
  bool behind_proxy = false;
  double reports_per_second = 20'000;
  Retention retention;
  std::string url;
  std::string alerts_file;
  std::string webhook;
  std::vector<std::string> debuginfod;
};

// Serves until SIGTERM or SIGINT. Call it before any thread exists.
Result<> run_server(const ServerOptions& options);

// Reads the settings of alerts and prints the routes or, with `send`, posts a test event to each
// destination. It needs no database.
Result<> check_alerts(const ServerOptions& options, bool send);

}  // namespace epitaph
