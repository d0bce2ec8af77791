#pragma once

#include <chrono>
#include <string>

#include "handler/spool/policy.h"

namespace epitaph {

// What a handler was told. The server and its credentials are in the environment, for the uploader.
struct HandlerSettings {
  std::string directory;
  std::string service;  // these two for clients that name none
  std::string release;
  SpoolPolicy spool;
  bool records_exits = true;
  std::chrono::seconds heartbeat_interval{300};
  bool announce = false;  // name each report on stderr
};

}  // namespace epitaph
