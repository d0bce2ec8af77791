#include "handler/worker/oom_error.h"

#include <algorithm>
#include <array>

#include "epitaph/v1/report.pb.h"
#include "schema/signature/frames.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

// By the end of the name of the method that throws.
constexpr std::pair<std::string_view, const char*> kSorts[] = {
    {"java.nio.Bits.reserveMemory", "Direct buffer memory"},
    {".PlatformDependent.incrementMemoryCounter", "Direct buffer memory"},
    {"java.lang.Thread.start0", "unable to create native thread"},
    {".map0", nullptr},  // the JDK collects garbage and tries again
    {".<clinit>", nullptr},
};

bool is_part_of_construction(const v1::Frame* frame) {
  const std::string& name = frame->function();
  return !is_java_frame(*frame) || name.ends_with("Error.<init>") ||
         name.starts_with("java.lang.Throwable.");
}

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](auto start) { return name.starts_with(start); });
}

const char* sort_thrown_by(const v1::Frame& frame) {
  const std::string& name = frame.function();
  for (const auto& [ending, sort] : kSorts) {
    if (name.ends_with(ending)) return sort;
  }
  if (starts_with_any(name, {"java.lang.invoke.", "jdk.internal.reflect.", "sun.reflect."})) {
    return nullptr;
  }
  if (frame.native_method()) return "native memory";
  return starts_with_any(name, {"java.", "jdk.", "sun."}) ? "Requested array size is too large"
                                                          : nullptr;
}

}  // namespace

bool name_constructed_oom(v1::Report& report) {
  const auto frames = crashed_frames(report);
  const auto thrower = std::ranges::find_if_not(frames, is_part_of_construction);
  const char* sort = thrower == frames.end() ? nullptr : sort_thrown_by(**thrower);
  if (sort != nullptr) report.set_message(std::string("java.lang.OutOfMemoryError: ") + sort);
  return sort != nullptr;
}

void name_flight_recording(std::string_view log, v1::Report& report) {
  if (report.kind() != v1::Report::JAVA_OOM) return;
  const auto take = [&](std::string_view text, std::string_view start, char end) {
    const size_t at = text.find(start);
    if (at == text.npos) return;
    text.remove_prefix(at + start.size());
    report.mutable_jvm()->set_flight_recording(valid_utf8(text.substr(0, text.find(end))));
  };
  for (const std::string& option : report.jvm().options()) {
    if (option.starts_with("-XX:StartFlightRecording")) take(option, "filename=", ',');
  }
  take(log, "# JFR recording file will be written. Location: ", '\n');
}

}  // namespace epitaph
