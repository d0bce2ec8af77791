// What the process was told when it started. It is a copy, since programs overwrite and clear their
// environment, and a helper needs it only at its crash.
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "epitaph/epitaph.h"

namespace epitaph::client {

// A null string is unset.
struct Settings {
  const char* run_socket;
  const char* socket;
  const char* socket_uid;
  const char* handler;
  const char* directory;
  const char* server;
  const char* path;
  const char* working_directory;
  const char* origin;      // the value of handoff::kOriginVariable, which is never unset
  const char* new_origin;  // the whole entry, if the environment had none
  // For a handler that the client starts. It ends with a null.
  const char* environment[64];
  char service[128];
  char release[128];
  char program[128];  // the name that exec was given, without its directory
  uint32_t timeout_ms;
  uid_t first_uid;
  bool records_exits;
};
extern Settings settings;

// Once. Options win over the environment, which a set-user-ID program passes as null.
void read_settings(const epitaph_options& options, char* const* environment);

// Takes the labels and the timeout that the options name. Returns whether the labels have changed.
bool update_settings(const epitaph_options& options);

// Whether this process was given the client directly, or is the command of `epitaph run`.
bool is_origin();

// For a process with a seccomp filter that is about to call exec, with that environment. The filter
// may kill for a socket, so neither the next program nor its children open one before they crash.
void pass_on_filter(char* const* environment);
bool has_inherited_filter();

// The value of a variable, or null. `name` ends with its equals sign.
const char* variable(const char* const* environment, const char* name);

// Returns 0 for null, and after a line on stderr for what is not a number of milliseconds.
unsigned parse_timeout(const char* text);

}  // namespace epitaph::client
