#include "server/operation/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>
#include <spdlog/spdlog.h>

#include <atomic>

#include "epitaph/v1/ingest.pb.h"
#include "schema/text/text.h"
#include "server/operation/alert_metrics.h"
#include "server/operation/fleet_metrics.h"

namespace epitaph {
namespace {

using Code = Status::Code;

const char* name_of(Code code) {
  switch (code) {
    case Code::kOk:
      return "ok";
    case Code::kInvalidArgument:
      return "invalid_argument";
    case Code::kNotFound:
      return "not_found";
    case Code::kPermissionDenied:
      return "permission_denied";
    case Code::kResourceExhausted:
      return "resource_exhausted";
    case Code::kUnavailable:
      return "unavailable";
    case Code::kUnauthenticated:
      return "unauthenticated";
    default:
      return "internal";
  }
}

// Read from the store at each scrape, so every server of one store reports the same.
class StoreGauges final : public prometheus::Collectable {
 public:
  explicit StoreGauges(Store& store) : store_(store) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    std::vector<prometheus::MetricFamily> families;
    const auto add = [&](const char* name, const char* help, auto value,
                         std::vector<prometheus::ClientMetric::Label> labels = {}) {
      if (families.empty() || families.back().name != name) {
        families.push_back({name, help, prometheus::MetricType::Gauge});
      }
      families.back().metric.push_back(
          {.label = std::move(labels), .gauge = {static_cast<double>(value)}});
    };
    StoreStatus status;
    std::vector<Gauge> labelled;
    const auto read = store_.read([&](Reader& reader) {
      status = reader.status();
      for (const auto gauges_of : {fleet_gauges, service_gauges, backlog_gauges})
        std::ranges::move(gauges_of(reader), std::back_inserter(labelled));
    });
    if (read) {
      for (size_t state = 0; state < kStateNames.size(); ++state) {
        add("epitaph_groups", "Groups, by state.", status.groups.at(state),
            {{"state", std::string(kStateNames.at(state))}});
      }
      add("epitaph_crashes", "Crashes on record, with those suppressed or expired.",
          status.crashes);
      add("epitaph_database_bytes", "Bytes that the database uses.",
          status.report_bytes + status.debug_file_bytes);
      add("epitaph_debug_file_bytes", "Bytes of those that are debug files.",
          status.debug_file_bytes);
      add("epitaph_webhook_pending", "Events that any destination has yet to accept.",
          status.pending_events);
      for (const auto& [name, help, value, labels] : labelled) add(name, help, value, labels);
    }
    add("epitaph_database_up", "Whether the database can be read.", static_cast<bool>(read));
    return families;
  }

 private:
  Store& store_;
};

}  // namespace

struct MeteredApi::Meters {
  struct OfMethod {
    prometheus::Counter* succeeded;
    prometheus::Histogram* seconds;
  };

  explicit Meters(Store& store) : gauges(std::make_shared<StoreGauges>(store)) {
    auto& seconds = prometheus::BuildHistogram()
                        .Name("epitaph_request_seconds")
                        .Help("How long calls of the API took.")
                        .Register(*registry);
    const prometheus::Histogram::BucketBoundaries bounds = {0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10};
    for (const Method& method : methods()) {
      by_method[&method] = {&requests.Add({{"method", method.name}, {"code", "ok"}}),
                            &seconds.Add({{"method", method.name}}, bounds)};
    }
    auto& reports = counters("epitaph_reports_total", "Reports that arrived, by outcome.");
    for (int outcome = 1; outcome <= v1::UploadResponse::Outcome_MAX; ++outcome) {
      const std::string name = lower_case(v1::UploadResponse::Outcome_Name(outcome));
      by_outcome[outcome] = &reports.Add({{"outcome", name}});
    }
  }

  prometheus::Family<prometheus::Counter>& counters(const char* name, const char* help) const {
    return prometheus::BuildCounter().Name(name).Help(help).Register(*registry);
  }

  void count(const v1::UploadResponse& result) const {
    by_outcome.at(result.outcome())->Increment();
  }

  std::shared_ptr<prometheus::Registry> registry = std::make_shared<prometheus::Registry>();
  std::shared_ptr<StoreGauges> gauges;
  prometheus::Family<prometheus::Counter>& requests =
      counters("epitaph_requests_total", "Calls of the API, by method and status.");
  prometheus::Counter& expired =
      counters("epitaph_reports_expired_total", "Reports that retention dropped.").Add({});
  prometheus::Family<prometheus::Counter>& events =
      counters("epitaph_alert_events_total", "Attempts to deliver an event, by outcome.");
  std::map<const Method*, OfMethod> by_method;
  std::map<int, prometheus::Counter*> by_outcome;
  std::atomic<int64_t> logged_second = 0;
};

MeteredApi::MeteredApi(Api& api, Store& store)
    : api_(api), meters_(std::make_unique<Meters>(store)) {}
MeteredApi::~MeteredApi() = default;

Status MeteredApi::call(std::string_view token, const google::protobuf::Message& request,
                        google::protobuf::Message& response) {
  const Method& method = method_for(request);
  const auto start = std::chrono::steady_clock::now();
  Status status = api_.call(token, request, response);
  const auto& [succeeded, seconds] = meters_->by_method.at(&method);
  seconds->Observe(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());

  const auto* upload = dynamic_cast<const v1::UploadResponse*>(&response);
  if (upload && (status || upload->outcome() == v1::UploadResponse::REJECTED))
    meters_->count(*upload);
  if (status) {
    succeeded->Increment();
    if (const auto* batch = dynamic_cast<const v1::UploadBatchResponse*>(&response)) {
      for (const v1::UploadResponse& result : batch->results()) meters_->count(result);
    }
    return status;
  }
  meters_->requests.Add({{"method", method.name}, {"code", name_of(status.code)}}).Increment();
  // At most one line a second: a full disk fails every call.
  const int64_t second = now_us() / kSecondUs;
  if ((status.code == Code::kUnavailable || status.code == Code::kInternal) &&
      meters_->logged_second.exchange(second) != second) {
    spdlog::error("{} failed: {}", method.name, for_terminal(status.message));
  }
  return status;
}

void MeteredApi::count_expired(uint64_t reports) {
  meters_->expired.Increment(static_cast<double>(reports));
}

void MeteredApi::count_events(const std::string& destination, const char* outcome, size_t events) {
  meters_->events.Add({{"destination", destination}, {"outcome", outcome}})
      .Increment(static_cast<double>(events));
}

http::Response MeteredApi::scrape(const http::Request& request) const {
  if (request.path != "/metrics") return http::error_response(404, "the metrics are at /metrics");
  const prometheus::TextSerializer text;
  return {.type = "text/plain; version=0.0.4; charset=utf-8",
          .body = text.Serialize(meters_->registry->Collect()) +
                  text.Serialize(meters_->gauges->Collect())};
}

}  // namespace epitaph
