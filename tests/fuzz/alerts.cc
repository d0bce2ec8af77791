// Takes any bytes as a file of alerts, and as what a destination answers.
#include <algorithm>
#include <cstdlib>

#include "schema/text/text.h"
#include "server/alerts/formats.h"
#include "server/alerts/settings.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace epitaph;
  const std::string_view text(data, size);
  otlp_rejected(text);
  if (sentry_pause(text).count() < 0) std::abort();
  const auto settings = parse_alerts(text);
  if (!settings) {
    const std::string& message = settings.error().message;
    if (!message.starts_with("line ") && !message.starts_with("the file may have")) std::abort();
    return 0;
  }
  const auto is_one_line = [](const std::string& value) { return for_terminal(value) == value; };
  for (const Route& route : settings->routes) {
    const Destination& to = route.destination;
    if (route.events.empty() || !to.url.starts_with("http") || !is_one_line(to.name + to.url) ||
        !std::ranges::all_of(to.headers, is_one_line) || to.burst < 1 || to.interval_us < 0 ||
        route.spike_window_us <= 0) {
      std::abort();
    }
  }
  return 0;
}
