// -agentpath:libepitaph.so=service=cart,release=1.4, and loading into a running JVM. It needs
// nothing of JVMTI, so the VM keeps all its optimizations.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/setup/settings.h"

namespace epitaph::client {
namespace {

// In the order of the fields of epitaph_options.
constexpr char kOptions[] = "service= release= socket= handler= dir= server= timeout_ms=";
constexpr size_t kTextOptions = offsetof(epitaph_options, timeout_ms) / sizeof(char*);

void set_option(epitaph_options& options, const char* option) {
  const char* name = kOptions;
  for (size_t field = 0; field <= kTextOptions; ++field) {
    const char* value = option;
    while (*name != '=' && *name == *value) ++name, ++value;
    if (*name == '=' && *value++ == '=') {
      if (field == kTextOptions) options.timeout_ms = parse_timeout(value);
      if (field < kTextOptions) memcpy(&options.service + field, &value, sizeof value);
      return;
    }
    while (*name++ != '=') {
    }
    ++name;
  }
  dprintf(STDERR_FILENO, "epitaph: ignored the agent option %s: expected one of %s\n", option,
          kOptions);
}

// It never fails: that would keep the application from starting.
int load_agent(const char* text) {
  char* copy = nullptr;
  if (text == nullptr || asprintf(&copy, "%s,", text) < 0) copy = nullptr;
  epitaph_options options{};
  for (char *option = copy, *end = copy; end != nullptr && *end != '\0'; ++end) {
    if (*end != ',') continue;
    *end = '\0';
    if (end != option) set_option(options, option);
    option = end + 1;
  }
  // So that a JNI library with a copy of the client of its own finds this one.
  if (Dl_info self{}; dladdr(reinterpret_cast<void*>(load_agent), &self) != 0) {
    dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
  }
  // A preloaded copy of this library, under another path, is the process's client already.
  const auto start =
      reinterpret_cast<decltype(&epitaph_start)>(dlsym(RTLD_DEFAULT, "epitaph_start"));
  (start != nullptr ? start : epitaph_start)(&options);
  free(copy);
  return 0;
}

}  // namespace

extern "C" EPITAPH_API int Agent_OnLoad(void*, char* options, void*) { return load_agent(options); }
extern "C" EPITAPH_API int Agent_OnAttach(void*, char* options, void*) {
  return load_agent(options);
}

}  // namespace epitaph::client
