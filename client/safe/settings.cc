#include "client/safe/settings.h"

#include <limits.h>
#include <time.h>

#include "client/safe/reserved.h"
#include "client/safe/text.h"
#include "client/safe/visitor.h"
#include "schema/handoff/messages.h"

namespace epitaph::client {
namespace {

constexpr unsigned kDefaultTimeoutMs = 20'000;
constexpr unsigned kLongestTimeoutMs = 3'600'000;

// The starts of the entries that the client, a handler or its uploader reads.
constexpr char kKept[][17] = {
    "EPITAPH_", "HOME=", "XDG_STATE_HOME=", "PATH=", "SSL_CERT_", "GRPC_", "LD_LIBRARY_PATH="};

// In the place of the first digit of the origin's pid.
constexpr char kFilterMark = 'x';

size_t bytes_used;
size_t entries_used;

Writer next_text() {
  return {reserved.settings + bytes_used, sizeof reserved.settings - bytes_used};
}

// Returns null for one that does not fit.
const char* keep(const Writer& text) {
  if (text.whole() == nullptr || bytes_used + text.size() + 1 == sizeof reserved.settings) {
    return nullptr;
  }
  bytes_used += text.size() + 1;
  return text.whole();
}

void keep_entry(const char* start, const char* rest) {
  constexpr size_t kRoom = sizeof settings.environment / sizeof *settings.environment - 1;
  if (rest == nullptr || entries_used == kRoom) return;
  const char* entry = keep(next_text().add(start).add(rest));
  if (entry != nullptr) settings.environment[entries_used++] = entry;
}

const char* keep_working_directory() {
  char* place = reserved.settings + bytes_used;
  const long size = sys(SYS_getcwd, place, PATH_MAX);
  if (size <= 0) return nullptr;
  bytes_used += size;
  return place;
}

const char* setting(const char* name) {
  const char* value = variable(settings.environment, name);
  return value != nullptr && *value != '\0' ? value : nullptr;
}

bool take_label(char (&label)[128], const char* text) {
  char cut[sizeof label];
  Writer(cut).add(text);
  if (text == nullptr || equal(cut, label)) return false;
  Writer(label).add(cut);
  return true;
}

const char* pid_in(const char* origin) {
  const char* pid = origin;
  for (const char* at = origin; *at != '\0'; ++at) {
    if (*at == '-') pid = at + 1;
  }
  return pid;
}

void make_origin() {
  timespec now{};
  sys(SYS_clock_gettime, CLOCK_REALTIME, &now);
  settings.new_origin = keep(next_text()
                                 .add(handoff::kOriginVariable)
                                 .add("=")
                                 .add_number(now.tv_nsec)
                                 .add("-")
                                 .add_number(is_visitor() ? 0 : current_pid()));
  settings.origin =
      settings.new_origin != nullptr ? settings.new_origin + sizeof handoff::kOriginVariable : "";
}

}  // namespace

Settings settings;

const char* variable(const char* const* environment, const char* name) {
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    if (const char* value = after(*environment, name)) return value;
  }
  return nullptr;
}

void read_settings(const epitaph_options& options, char* const* environment) {
  settings.working_directory = keep_working_directory();
  settings.first_uid = static_cast<uid_t>(sys(SYS_geteuid));
  // Of two entries with one name, the first counts.
  keep_entry("EPITAPH_SOCKET=", options.socket);
  keep_entry("EPITAPH_HANDLER=", options.handler);
  keep_entry("EPITAPH_DIR=", options.directory);
  keep_entry("EPITAPH_SERVER=", options.server);
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    for (const char* start : kKept) {
      if (**environment == *start) keep_entry(start, after(*environment, start));
    }
  }

  settings.run_socket = setting("EPITAPH_RUN=");
  settings.socket = setting("EPITAPH_SOCKET=");
  settings.socket_uid = setting("EPITAPH_SOCKET_UID=");
  settings.handler = setting("EPITAPH_HANDLER=");
  settings.directory = setting("EPITAPH_DIR=");
  settings.server = setting("EPITAPH_SERVER=");
  settings.path = setting("PATH=");
  const char* exits = setting("EPITAPH_EXITS=");
  settings.records_exits = exits == nullptr || !equal(exits, "off");
  settings.origin = setting("EPITAPH_ORIGIN=");
  if (settings.origin == nullptr) make_origin();
  settings.timeout_ms = kDefaultTimeoutMs;
  update_settings({.service = setting("EPITAPH_SERVICE="),
                   .release = setting("EPITAPH_RELEASE="),
                   .timeout_ms = parse_timeout(setting("EPITAPH_TIMEOUT_MS="))});
}

bool update_settings(const epitaph_options& options) {
  if (options.timeout_ms != 0) settings.timeout_ms = at_most(options.timeout_ms, kLongestTimeoutMs);
  const bool new_service = take_label(settings.service, options.service);
  return take_label(settings.release, options.release) || new_service;
}

bool is_origin() {
  const char* pid = pid_in(settings.origin);
  return static_cast<pid_t>(take_number(pid, INT_MAX)) == current_pid();
}

// In place, since the environment cannot grow here. The text before the dash names our own handler.
void pass_on_filter(char* const* environment) {
  const char* origin = variable(environment, "EPITAPH_ORIGIN=");
  char* pid = origin != nullptr ? const_cast<char*>(pid_in(origin)) : nullptr;
  if (pid != nullptr && pid != origin && *pid != '\0') *pid = kFilterMark;
}

bool has_inherited_filter() { return *pid_in(settings.origin) == kFilterMark; }

unsigned parse_timeout(const char* text) {
  if (text == nullptr) return 0;
  const char* end = text;
  const auto ms = static_cast<unsigned>(take_number(end, kLongestTimeoutMs));
  if (*end == '\0' && ms != 0) return ms;
  say("ignored the timeout ", text, ": expected milliseconds");
  return 0;
}

}  // namespace epitaph::client
