// -agentpath:libepitaph.so=service=cart,release=1.4, and loading into a running JVM. It needs
// nothing of JVMTI, so the VM keeps all its optimizations.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "client/safe/exports.h"
#include "client/safe/oom_errors.h"
#include "client/safe/settings.h"
#include "client/safe/text.h"
#include "client/setup/java_exits.h"

namespace epitaph::client {
namespace {

void set_option(epitaph_options& options, const char* option) {
  const struct {
    const char* start;
    const char*& field;
  } texts[] = {{"service=", options.service}, {"release=", options.release},
               {"socket=", options.socket},   {"handler=", options.handler},
               {"dir=", options.directory},   {"server=", options.server}};
  for (const auto& text : texts) {
    if (const char* value = after(option, text.start)) {
      text.field = value;
      return;
    }
  }
  if (const char* value = after(option, "timeout_ms=")) {
    options.timeout_ms = parse_timeout(value);
    return;
  }
  say("ignored the agent option ", option,
      ": expected one of service= release= socket= handler= dir= server= timeout_ms=");
}

// It never fails: that would keep the application from starting.
int load_agent(const char* text) {
  char* copy = strdup(text != nullptr ? text : "");
  epitaph_options options{};
  char* rest = copy;
  while (const char* option = strsep(&rest, ",")) {
    if (*option != '\0') set_option(options, option);
  }
  // So that a JNI library with a copy of the client of its own finds this one.
  dlopen(own_module()->l_name, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
  // A preloaded copy of this library, under another path, is the process's client already.
  reinterpret_cast<decltype(&epitaph_start)>(find_from(first_module(), "epitaph_start"))(&options);
  free(copy);
  return 0;
}

}  // namespace

extern "C" EPITAPH_API int Agent_OnLoad(void*, char* options, void*) { return load_agent(options); }
extern "C" EPITAPH_API int Agent_OnAttach(void*, char* options, void*) {
  load_agent(options);
  await_oom_error();
  await_uncaught_exception();
  return 0;
}

}  // namespace epitaph::client
