// -agentpath:libepitaph.so=service=cart,release=1.4, and loading into a running JVM. It needs
// nothing of JVMTI, so the VM keeps all its optimizations.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "client/api.h"
#include "client/setup/settings.h"

namespace epitaph::client {
namespace {

bool set_option(epitaph_options& options, const char* name, const char* value) {
  if (strcmp(name, "timeout_ms") == 0) return (options.timeout_ms = parse_timeout(value)) != 0;
  const char** field = nullptr;
  if (strcmp(name, "service") == 0) field = &options.service;
  if (strcmp(name, "release") == 0) field = &options.release;
  if (strcmp(name, "socket") == 0) field = &options.socket;
  if (strcmp(name, "handler") == 0) field = &options.handler;
  if (strcmp(name, "dir") == 0) field = &options.directory;
  if (strcmp(name, "server") == 0) field = &options.server;
  if (field != nullptr) *field = value;
  return field != nullptr;
}

// It never fails: that would keep the application from starting.
int load_agent(const char* text) {
  char* copy = strdup(text != nullptr ? text : "");
  epitaph_options options{};
  for (char* rest = copy; rest != nullptr;) {
    char* value = strsep(&rest, ",");
    const char* name = strsep(&value, "=");
    if (*name == '\0' || (value != nullptr && set_option(options, name, value))) continue;
    complain(
        "ignored the agent option \"%s\"; expected service=, release=, socket=, handler=, dir=, "
        "server= or timeout_ms=NUMBER",
        name);
  }
  // So that a JNI library with a copy of the client of its own finds this one.
  if (Dl_info self{}; dladdr(reinterpret_cast<void*>(load_agent), &self) != 0) {
    dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
  }
  the_client->start(&options);
  free(copy);
  return 0;
}

}  // namespace

extern "C" EPITAPH_API int Agent_OnLoad(void*, char* options, void*) { return load_agent(options); }
extern "C" EPITAPH_API int Agent_OnAttach(void*, char* options, void*) {
  return load_agent(options);
}

}  // namespace epitaph::client
