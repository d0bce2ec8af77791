// The handler's settings. Each is a variable of the environment, and has a flag that sets it.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "handler/worker/settings.h"

namespace epitaph {

struct HandlerOption {
  const char* flag;
  const char* variable;
  const char* value_name;
  const char* help;
};

std::span<const HandlerOption> socket_options();
// Where reports go on this machine, and their labels.
std::span<const HandlerOption> report_options();
// The spool's limits, and the way to the server.
std::span<const HandlerOption> delivery_options();

// Empty when it is not set.
std::string variable(const char* name);

// From the environment. A bad value is left at its default, and explained in `problems`.
HandlerSettings read_settings(std::vector<std::string>& problems);

}  // namespace epitaph
