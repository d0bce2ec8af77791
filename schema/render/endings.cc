#include "schema/render/endings.h"

#include <fmt/core.h>

#include "schema/render/names.h"
#include "schema/signature/hangs.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

// JSON readers limit how deep objects may nest.
constexpr int kMostCauses = 32;

std::string micros_text(uint64_t micros) {
  return duration_text(static_cast<double>(micros) / 1e6);
}

// "3.0 s before the kill"
std::string relative(int64_t time_us, int64_t to_us, std::string_view event) {
  const double seconds = seconds_between(to_us, time_us);
  return fmt::format("{} {} the {}", duration_text(std::abs(seconds)),
                     seconds < 0 ? "before" : "after", event);
}

void put_exception(JsonWriter& json, const v1::Report& report, int index,
                   const std::function<void(const v1::Stack*)>& put_stack) {
  const v1::Exception& exception = report.exceptions(index);
  json.key("type").text(exception.type());
  json.field("message", exception.message());
  put_stack(stack_of(report, exception));
  if (index + 1 == std::min(report.exceptions_size(), kMostCauses)) return;
  json.key("cause").object([&] { put_exception(json, report, index + 1, put_stack); });
}

}  // namespace

std::string hang_text(const v1::Hang& hang) {
  switch (hang.kind()) {
    case v1::Hang::DEADLOCK:
      return "the same lock cycle was seen twice";
    case v1::Hang::SAFEPOINT:
      return fmt::format("the JVM has waited for a safepoint for at least {}",
                         micros_text(hang.duration_us()));
    case v1::Hang::COLLECTING:
      return fmt::format("the JVM spent {} of {} in collection pauses, with {} full collections",
                         micros_text(hang.collecting_us()), micros_text(hang.duration_us()),
                         hang.full_collections());
    default:
      return "";
  }
}

std::string stop_text(const v1::Report& report) {
  if (report.stop_time_us() == 0) return "";
  const char* event = report.kind() == v1::Report::KILLED ? "kill"
                      : report.kind() == v1::Report::HANG ? "hang was proven"
                                                          : "report";
  return "SIGTERM, " + relative(report.stop_time_us(), report.time_us(), event);
}

std::string hang_end_text(const v1::Report& report) {
  const v1::Hang& hang = report.hang();
  if (hang.end_time_us() == 0) return "";
  const std::string how = report.has_signal() ? "by " + report.signal().name()
                          : report.process().has_exit_code()
                              ? fmt::format("with status {}", report.process().exit_code())
                          : hang.end() == v1::Report::EXIT ? "by itself"
                                                           : "by a kill";
  return fmt::format("{}, {}", how,
                     relative(hang.end_time_us(), report.time_us(), "hang was proven"));
}

const char* crashed_thread_role(const v1::Report& report) {
  if (report.kind() == v1::Report::EXIT && !report.has_signal()) return "called exit";
  if (report.kind() == v1::Report::HANG || is_stuck_shutdown(report)) return "is stuck";
  if (report.kind() == v1::Report::JAVA_OOM) return "got the error";
  return report.kind() == v1::Report::SNAPSHOT ? "asked for the snapshot" : "crashed";
}

void put_ending(JsonWriter& json, const v1::Report& report,
                const std::function<void(const v1::Stack*)>& put_stack) {
  json.time("stop_time", report.stop_time_us());
  if (report.process().has_exit_code()) json.key("exit_code").number(report.process().exit_code());
  if (report.has_hang()) {
    const v1::Hang& hang = report.hang();
    json.key("hang").object([&] {
      if (hang.kind()) json.field("kind", lower_case(v1::Hang::Kind_Name(hang.kind())));
      json.field("summary", hang_text(hang));
      json.field("duration_us", hang.duration_us());
      json.field("collecting_us", hang.collecting_us());
      json.field("full_collections", hang.full_collections());
      json.field("end", kind_name(hang.end()));
      json.time("end_time", hang.end_time_us());
    });
  }
  if (report.exceptions().empty()) return;
  json.key("exception").object([&] { put_exception(json, report, 0, put_stack); });
}

}  // namespace epitaph
