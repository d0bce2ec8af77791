#include "handler/cli/handler_options.h"

#include <fmt/core.h>

#include <charconv>
#include <cstdlib>

#include "handler/spool/state_directory.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

constexpr HandlerOption kSocketOptions[] = {
    {"--socket", "EPITAPH_SOCKET", "PATH", "The sidecar's socket"}};

constexpr HandlerOption kReportOptions[] = {
    {"--dir", "EPITAPH_DIR", "DIR", "Where reports wait; ~/.local/state/epitaph by default"},
    {"--service", "EPITAPH_SERVICE", "NAME", "A label; the program, jar or main class by default"},
    {"--release", "EPITAPH_RELEASE", "NAME", "A label, such as a version"}};

constexpr HandlerOption kDeliveryOptions[] = {
    {"--server", "EPITAPH_SERVER", "HOST:PORT", "Where to upload; separate several with commas"},
    {"--token-file", "EPITAPH_TOKEN_FILE", "FILE", "A file with the bearer token"},
    {"--token", "EPITAPH_TOKEN", "TOKEN", "The token itself, which ps shows to all users"},
    {"--tls-ca", "EPITAPH_TLS_CA", "FILE", "Trust this CA in place of the system's"},
    {"--tls-cert", "EPITAPH_TLS_CERT", "FILE", "A client certificate, for mutual TLS"},
    {"--tls-key", "EPITAPH_TLS_KEY", "FILE", "Its private key"},
    {"--heartbeat-seconds", "EPITAPH_HEARTBEAT_SECONDS", "N",
     "How often to tell the server what is watched; 300 by default"},
    {"--spool-mb", "EPITAPH_SPOOL_MB", "N", "The most that the spool holds; 256 by default"},
    {"--spool-days", "EPITAPH_SPOOL_DAYS", "N", "How long a report may wait; 90 by default"},
    {"--exits", "EPITAPH_EXITS", "on|off", "Whether a status other than 0 is filed; on by default"},
    {"--loop-limit", "EPITAPH_LOOP_LIMIT", "N",
     "Full reports of one crash in an hour; 100 by default"}};

uint32_t number(const char* name, uint64_t fallback, std::vector<std::string>& problems,
                uint32_t largest = 100'000) {
  const std::string value = variable(name);
  const std::string_view text = trimmed(value);
  if (text.empty()) return fallback;
  uint32_t parsed = 0;
  if (std::from_chars(text.begin(), text.end(), parsed).ptr == text.end() && parsed >= 1 &&
      parsed <= largest) {
    return parsed;
  }
  problems.push_back(
      fmt::format("{} is \"{}\", not a whole number from 1 to {}", name, value, largest));
  return fallback;
}

}  // namespace

std::span<const HandlerOption> socket_options() { return kSocketOptions; }
std::span<const HandlerOption> report_options() { return kReportOptions; }
std::span<const HandlerOption> delivery_options() { return kDeliveryOptions; }

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

HandlerSettings read_settings(std::vector<std::string>& problems) {
  HandlerSettings settings = {default_state_directory(), variable("EPITAPH_SERVICE"),
                              variable("EPITAPH_RELEASE")};
  const std::string exits = variable("EPITAPH_EXITS");
  settings.records_exits = exits != "off";
  if (!exits.empty() && exits != "on" && exits != "off") {
    problems.push_back(fmt::format("EPITAPH_EXITS is \"{}\", not on or off", exits));
  }
  SpoolPolicy& spool = settings.spool;
  spool.outbound = !trimmed(variable("EPITAPH_SERVER")).empty();
  spool.loop_limit = number("EPITAPH_LOOP_LIMIT", spool.loop_limit, problems);
  spool.max_bytes = uint64_t{number("EPITAPH_SPOOL_MB", spool.max_bytes >> 20, problems)} << 20;
  spool.max_age = std::chrono::days(
      number("EPITAPH_SPOOL_DAYS", spool.max_age / std::chrono::days(1), problems));
  settings.heartbeat_interval = std::chrono::seconds(
      number("EPITAPH_HEARTBEAT_SECONDS", settings.heartbeat_interval.count(), problems, 3600));
  return settings;
}

}  // namespace epitaph
