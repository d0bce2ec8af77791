// OpenTelemetry's logs, in the JSON form of OTLP/HTTP, with the names of its semantic conventions.
#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "schema/render/json_writer.h"
#include "schema/render/names.h"
#include "schema/render/thread_printer.h"
#include "schema/text/text.h"
#include "server/alerts/formats.h"
#include "server/store/records.h"

namespace epitaph {
namespace {

constexpr size_t kStackBytes = 16 << 10;
constexpr int kMostAnnotations = 32;

void put_attribute(JsonWriter& json, std::string_view key, std::string_view type,
                   std::string_view value) {
  if (value.empty()) return;
  json.object([&] {
    json.field("key", key);
    json.key("value").object([&] { json.field(type, value); });
  });
}

void put(JsonWriter& json, std::string_view key, std::string_view value) {
  put_attribute(json, key, "stringValue", value);
}
void put(JsonWriter& json, std::string_view key, int64_t value) {
  if (value) put_attribute(json, key, "intValue", std::to_string(value));
}

// As `crashctl show` prints them.
std::string stack_text(const v1::Report& report) {
  std::string text;
  const Sink sink = [&](std::string_view piece) { return (text += piece).size() < kStackBytes; };
  BufferedSink output(sink);
  Page page(output, false);
  ThreadPrinter printer(report, page);
  printer.print_exceptions();
  printer.print_deadlocks();
  if (const v1::Thread* thread = crashed_thread(report)) printer.print_crashed(*thread);
  // It fails only where the sink has had enough.
  static_cast<void>(output.finish());
  return shortened(trimmed(text), kStackBytes);
}

void put_resource(JsonWriter& json, const Event& event, const v1::Report* report) {
  put(json, "service.name", event.service.empty() ? "epitaph-server" : event.service);
  put(json, "service.version", event.release);
  put(json, "host.name", event.host);
  put(json, "k8s.pod.name", event.pod);
  put(json, "k8s.namespace.name", event.pod_namespace);
  put(json, "k8s.node.name", event.node);
  if (!report) return;
  put(json, "process.pid", report->process().pid());
  put(json, "process.runtime.version", shortened(report->jvm().version(), kMaxValueBytes));
}

void put_attributes(JsonWriter& json, const Event& event, const v1::Report* report) {
  put(json, "log.record.uid", event.id);
  put(json, "epitaph.event", name_of(event.type));
  put(json, "epitaph.url", event.url);
  put(json, "epitaph.group", event.group);
  put(json, "epitaph.kind", event.kind);
  put(json, "epitaph.cause", event.cause);
  put(json, "epitaph.crashes", event.crashes);
  put(json, "epitaph.hosts", event.hosts);
  put(json, "epitaph.handlers", event.handlers);
  if (!event.is_one_crash()) return;
  const std::string_view message = report ? trimmed(report->message()) : "";
  put(json, "app.crash.id", event.report);
  put(json, "exception.type", error_type(event, report));
  put(json, "exception.message",
      message.empty() ? event.title : shortened(message, kMaxValueBytes));
  if (!report) return;
  put(json, "exception.stacktrace", stack_text(*report));
  std::set<std::string> keys;
  for (const v1::Annotation& annotation : report->annotations()) {
    const std::string key = "epitaph.annotation." + shortened(annotation.key(), 100);
    if (keys.size() < kMostAnnotations && keys.insert(key).second)
      put(json, key, shortened(annotation.value(), 256));
  }
}

std::pair<int, const char*> severity_of(const Event& event) {
  using enum EventType;
  if (event.kind == "snapshot" || event.type == kCoverageResumed || event.type == kTest)
    return {9, "INFO"};
  return event.type == kReport ? std::pair(21, "FATAL") : std::pair(17, "ERROR");
}

void put_record(JsonWriter& json, const Event& event, const v1::Report* report) {
  const bool is_crash = event.type == EventType::kReport && event.kind != "snapshot";
  const auto [number, word] = severity_of(event);
  json.field("timeUnixNano", fmt::format("{}000", event.time_us));
  json.field("observedTimeUnixNano", fmt::format("{}000", now_us()));
  json.field("severityNumber", number);
  json.field("severityText", word);
  json.field("eventName", is_crash ? "app.crash" : fmt::format("epitaph.{}", name_of(event.type)));
  json.key("body").object([&] {
    json.field("stringValue", event.summary + (event.details.empty() ? "" : "\n") + event.details);
  });
  json.key("attributes").array([&] { put_attributes(json, event, report); });
}

}  // namespace

std::string otlp_logs(const Event& event, const v1::Report* report) {
  std::string out;
  JsonWriter json(out);
  const auto list_of_one = [&](const char* name, auto put_members) {
    json.key(name).array([&] { json.object(put_members); });
  };
  json.object([&] {
    json.key("resource").object([&] {
      json.key("attributes").array([&] { put_resource(json, event, report); });
    });
    list_of_one("scopeLogs", [&] {
      json.key("scope").raw(R"({"name":"epitaph","version":")" EPITAPH_VERSION "\"}");
      list_of_one("logRecords", [&] { put_record(json, event, report); });
    });
  });
  return out;
}

std::string otlp_request(std::span<const std::string> logs) {
  return fmt::format(R"({{"resourceLogs":[{}]}})", fmt::join(logs, ","));
}

int64_t otlp_rejected(std::string_view response) {
  const auto answer = nlohmann::json::parse(response, nullptr, false);
  const nlohmann::json::json_pointer path("/partialSuccess/rejectedLogRecords");
  if (!answer.contains(path)) return 0;
  const nlohmann::json& value = answer[path];
  if (value.is_number_integer()) return value.get<int64_t>();
  int64_t count = 0;
  return value.is_string() && absl::SimpleAtoi(value.get<std::string>(), &count) ? count : 0;
}

}  // namespace epitaph
