#include "server/operation/sender.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "epitaph/v1/report.pb.h"
#include "handler/spool/report_file.h"
#include "server/alerts/formats.h"
#include "server/operation/http_client.h"

namespace epitaph {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::seconds kTimeout = 15s;
// How long events belong to the server that is posting them, should that die. It starts no request
// later than kTimeout after it claimed them.
constexpr int64_t kLeaseUs = 45 * kSecondUs;
constexpr size_t kClaimedAtOnce = 32;
constexpr size_t kMostInSummary = 200;
constexpr size_t kMostAnswerBytes = 4096;

constexpr std::chrono::seconds kLongestPause = 30s;
constexpr std::chrono::seconds kLongestAskedPause = 1h;
constexpr std::chrono::seconds kLongestWaitAfterRefusal = 10min;

std::chrono::seconds backoff(int64_t failures, std::chrono::seconds longest) {
  return std::min(std::chrono::seconds(1 << std::min<int64_t>(failures, 10)), longest);
}

// Any other failure may be down to the event, which must then not hold up those behind it.
bool is_away(long status) {
  return status == 0 || status == 408 || status == 429 || (status >= 502 && status <= 504);
}

// For OTLP, a part of a request.
std::string format(Destination::Kind kind, const std::string& json, const v1::Report* report) {
  if (kind == Destination::kWebhook) return json;
  const Event event = event_from_json(json);
  return kind == Destination::kSlack    ? slack_message(event)
         : kind == Destination::kSentry ? sentry_envelope(event, report)
                                        : otlp_logs(event, report);
}

HttpRequest request_to(const Destination& destination, std::string body) {
  HttpRequest request{destination.url, std::move(body), destination.headers, kTimeout};
  request.headers.emplace_back(destination.kind == Destination::kSentry
                                   ? "Content-Type: application/x-sentry-envelope"
                                   : "Content-Type: application/json");
  return request;
}

std::string joined(Destination::Kind kind, std::span<const std::string> parts) {
  return kind == Destination::kOtlp ? otlp_request(parts) : parts[0];
}

std::string summary_json(std::span<const PendingEvent> pending, const std::string& dashboard) {
  std::vector<Event> events;
  std::vector<std::string> parts;
  for (const PendingEvent& each : pending)
    events.push_back(event_from_json(parts.emplace_back(each.payload)));
  return to_json(summary_of(events, dashboard), parts);
}

}  // namespace

struct Sender::Outcomes {
  std::vector<std::string> finished;
  std::vector<const PendingEvent*> refused;
  int64_t limited_posts = 0;
};

// The mark holds the time at which the whole burst is allowed again.
int64_t Sender::allowance(AlertReader& alerts) const {
  const int64_t interval = destination_.interval_us;
  if (interval == 0) return INT64_MAX;
  const int64_t owed = alerts.mark(rate_key()).value_or(AlertMark()).time_us - now_us();
  return destination_.burst - (std::max<int64_t>(owed, 0) + interval - 1) / interval;
}

// Alerts without a limit go first, and reports last. The last post that the limit allows takes all
// the alerts that wait.
std::vector<PendingEvent> Sender::claim() {
  const std::string& name = destination_.name;
  int64_t allowed = 0;
  bool is_due = false;
  // Asking first spares an idle server a write every time.
  const auto read = store_.read([&](Reader& reader) {
    AlertReader alerts(reader);
    is_due = alerts.has_due_event(name, false);
    if (is_due && !destination_.unlimited.contains(EventType::kReport)) return;
    allowed = alerts.has_due_event(name, true) ? allowance(alerts) : 0;
    is_due |= allowed > 0;
  });
  if (!read || !is_due) return {};
  const size_t limit = allowed > 1 ? 1 : allowed == 1 ? kMostInSummary : kClaimedAtOnce;
  std::vector<PendingEvent> events;
  const auto claimed = store_.write([&](Writer& writer) {
    events = AlertWriter(writer).claim_events(name, allowed > 0, limit, kLeaseUs);
  });
  return claimed ? events : std::vector<PendingEvent>();
}

Result<std::string> Sender::body_of(std::span<const PendingEvent> events) {
  const Destination::Kind kind = destination_.kind;
  if (events[0].limited && events.size() > 1)
    return joined(kind, std::array{format(kind, summary_json(events, dashboard_), nullptr)});
  std::vector<std::string> parts;
  for (const PendingEvent& event : events) {
    std::string file;
    const bool takes_stacks = kind == Destination::kSentry || kind == Destination::kOtlp;
    if (const auto id = takes_stacks ? event_from_json(event.payload).report : ""; !id.empty()) {
      const auto read = store_.read([&](Reader& reader) {
        const auto found = reader.first_report(Filter::id_prefix(id), Reader::Order::kArrival);
        if (found) file = reader.body(found->number).value_or("");
      });
      if (!read) return read.error();
    }
    const auto report = decode_report_file(file);
    parts.push_back(format(kind, event.payload, report ? &*report : nullptr));
  }
  return joined(kind, parts);
}

void Sender::note_trouble(const std::string& trouble) {
  if (std::exchange(trouble_, trouble) == trouble) return;
  if (trouble.empty()) return spdlog::info("{} takes events again", destination_.name);
  spdlog::warn("{} did not take an event, which will be sent again: {}", destination_.name,
               trouble);
}

bool Sender::post(std::span<const PendingEvent> events, const std::stop_token& stop,
                  Outcomes& outcomes) {
  auto body = body_of(events);
  if (!body) return false;
  HttpRequest request = request_to(destination_, std::move(*body));
  std::string answer;
  request.on_data = [&](std::string_view data) {
    answer += data.substr(0, kMostAnswerBytes - answer.size());
    return true;
  };
  HttpResponse response;
  const Result<> sent = send_request(request, stop, &response);
  if (!sent && stop.stop_requested()) return false;
  note_trouble(sent ? "" : sent.error().message);

  const bool away = !sent && (is_away(response.status) || response.status < 300);
  failures_ = away ? failures_ + 1 : 0;
  const std::chrono::seconds asked =
      std::max(sent ? 0s : response.retry_after, sentry_pause(response.sentry_rate_limits));
  paused_until_ = Deadline::after(std::max(std::min(asked, kLongestAskedPause),
                                           away ? backoff(failures_ - 1, kLongestPause) : 0s));

  const bool may_reject = sent && destination_.kind == Destination::kOtlp;
  size_t dropped =
      may_reject ? std::clamp<int64_t>(otlp_rejected(answer), 0, std::ssize(events)) : 0;
  count_(destination_.name, sent ? "sent" : "failed", events.size() - dropped);
  for (const PendingEvent& event : away ? events.first(0) : events) {
    const bool gives_up = !sent && now_us() - event.time_us > kEventsKeptUs;
    dropped += gives_up;
    if (sent || gives_up) {
      outcomes.finished.push_back(event.id);
    } else {
      outcomes.refused.push_back(&event);
    }
  }
  if (dropped) {
    count_(destination_.name, "dropped", dropped);
    spdlog::error("{} will not take {} events, which are dropped", destination_.name, dropped);
  }
  outcomes.limited_posts += sent && events[0].limited;
  return static_cast<bool>(sent);
}

bool Sender::record(const Outcomes& outcomes, std::span<const PendingEvent> claimed) {
  std::vector<std::string> ids;
  for (const PendingEvent& event : claimed) ids.push_back(event.id);
  return static_cast<bool>(store_.write([&](Writer& writer) {
    AlertWriter alerts(writer);
    alerts.remove_events(outcomes.finished);
    alerts.release_events(ids);
    for (const PendingEvent* event : outcomes.refused) {
      alerts.postpone_event(event->id,
                            backoff(event->refusals, kLongestWaitAfterRefusal).count() * kSecondUs);
    }
    if (!outcomes.limited_posts) return;
    const int64_t from = std::max(now_us(), alerts.mark(rate_key()).value_or(AlertMark()).time_us);
    alerts.set_mark(rate_key(), {from + outcomes.limited_posts * destination_.interval_us});
  }));
}

void Sender::send_due(const std::stop_token& stop) {
  const auto may_go_on = [&] { return !stop.stop_requested() && paused_until_.passed(); };
  for (bool is_well = true; is_well && may_go_on();) {
    const std::vector<PendingEvent> claimed = claim();
    if (claimed.empty()) return;
    const Deadline last_start = Deadline::after(kTimeout);
    // After a refusal they go one by one, so that only the one at fault is left.
    const bool together =
        claimed[0].limited || (destination_.kind == Destination::kOtlp &&
                               std::ranges::none_of(claimed, &PendingEvent::refusals));
    const size_t step = together ? claimed.size() : 1;
    Outcomes outcomes;
    for (std::span rest(claimed); !rest.empty() && is_well && may_go_on() && !last_start.passed();
         rest = rest.subspan(step)) {
      is_well = post(rest.first(step), stop, outcomes);
    }
    is_well &= record(outcomes, claimed);
  }
}

Result<> send_test_event(const Destination& destination, const std::string& dashboard) {
  const std::string summary = "A test of the alerts to " + destination.name;
  const Event event{.id = id_from(std::to_string(now_us())) + "-test",
                    .time_us = now_us(),
                    .summary = summary,
                    .details = "Nothing has crashed.",
                    .url = dashboard.empty() ? "" : dashboard + "/",
                    .title = summary};
  const std::array parts = {format(destination.kind, to_json(event), nullptr)};
  return send_request(request_to(destination, joined(destination.kind, parts)), {});
}

}  // namespace epitaph
