#include "schema/render/names.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <utility>

#include "schema/render/render.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

using namespace std::string_view_literals;

constexpr std::array kSystemLibraries = {
    "libc.so"sv,    "libc-2."sv,  "ld-musl"sv,       "libpthread"sv, "libstdc++"sv,
    "libc++"sv,     "libgcc_s"sv, "libepitaph"sv,    "libsystem_"sv, "[vdso]"sv,
    "linux-vdso"sv, "libffi"sv,   "libjnidispatch"sv};

// By prefix. Those of libc are here for programs that link it statically.
constexpr std::array kRaisingFunctions = {"__GI_"sv,
                                          "__pthread_kill"sv,
                                          "__libc_message"sv,
                                          "__assert_fail"sv,
                                          "__cxa_"sv,
                                          "__cxxabiv1::"sv,
                                          "std::terminate"sv,
                                          "__gnu_cxx::__verbose_terminate"sv,
                                          "VMError::"sv,
                                          "os::abort"sv,
                                          "report_vm_"sv,
                                          "report_fatal"sv,
                                          "report_should_"sv,
                                          "report_java_out_of_memory"sv,
                                          "report_unimplemented"sv,
                                          "jni_FatalError"sv,
                                          "JNIEnv_::FatalError"sv,
                                          "std::__throw_"sv};

// The ways from the application's Java to native code that JNA, the foreign function API and our
// own jar take.
constexpr std::array kBridgingFunctions = {
    "ffi_call"sv,         "Java_com_sun_jna_"sv, "com.sun.jna."sv,
    "com.sun.proxy."sv,   "jdk.proxy"sv,         "epitaph.Native."sv,
    "epitaph.Epitaph."sv, "java.lang.invoke."sv, "jdk.internal.foreign."sv};

}  // namespace

std::string kind_name(v1::Report::Kind kind) {
  return kind ? lower_case(v1::Report::Kind_Name(kind)) : "";
}

std::string rfc3339(int64_t time_us) {
  constexpr int64_t kSecond = 1'000'000;
  constexpr int64_t kEndOfYear9999 = 253'402'300'800 * kSecond - 1;
  time_us = std::clamp<int64_t>(time_us, 0, kEndOfYear9999);
  const time_t seconds = time_us / kSecond;
  std::tm utc{};
  gmtime_r(&seconds, &utc);
  return fmt::format("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:06}Z", utc.tm_year + 1900, utc.tm_mon + 1,
                     utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec, time_us % kSecond);
}

std::string byte_size(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} bytes", bytes);
  auto size = static_cast<double>(bytes) / 1024;
  const char* unit = "KMGTPE";
  for (; size >= 1024; size /= 1024) ++unit;
  return fmt::format("{:.1f} {}iB", size, *unit);
}

std::string_view file_name(std::string_view path) {
  return path.substr(path.find_last_of("/\\") + 1);
}

std::string_view without_parameters(std::string_view function) {
  function = function.substr(0, function.find(" [clone "));
  const size_t close = function.rfind(')');
  if (close == std::string_view::npos) return function;
  const std::string_view qualifiers = function.substr(close + 1);
  if (!qualifiers.empty() && !qualifiers.starts_with(' ')) return function;
  int depth = 0;
  for (size_t i = close; i > 0; --i) {
    depth += (function[i] == ')') - (function[i] == '(');
    if (depth > 0) continue;
    const std::string_view name = function.substr(0, i);
    return name.ends_with("operator") ? function : name;
  }
  return function;
}

const v1::Thread* crashed_thread(const v1::Report& report) {
  const auto found = std::ranges::find_if(report.threads(), &v1::Thread::crashed);
  return found == report.threads().end() ? nullptr : &*found;
}

const v1::Stack* stack_of(const v1::Report& report, const v1::Thread& thread) {
  const bool valid = thread.has_stack() && std::cmp_less(thread.stack(), report.stacks_size());
  return valid ? &report.stacks(thread.stack()) : nullptr;
}

const v1::Module* module_of(const v1::Report& report, const v1::Frame& frame) {
  const bool valid = frame.has_module() && std::cmp_less(frame.module(), report.modules_size());
  return valid ? &report.modules(frame.module()) : nullptr;
}

std::string frame_name(const v1::Report& report, const v1::Frame& frame) {
  if (!frame.function().empty()) return std::string(without_parameters(frame.function()));
  const v1::Module* module = module_of(report, frame);
  if (!module) return fmt::format("{:#x}", frame.address());
  return fmt::format("{}+{:#x}", file_name(module->path()), frame.address() - module->load_bias());
}

bool is_java_frame(const v1::Frame& frame) {
  return frame.kind() == v1::Frame::INTERPRETED || frame.kind() == v1::Frame::COMPILED;
}

bool is_jdk_frame(const v1::Frame& frame) {
  const std::string& name = frame.function();
  return is_java_frame(frame) &&
         (name.starts_with("java.") || name.starts_with("jdk.") || name.starts_with("sun."));
}

bool is_system_frame(const v1::Report& report, const v1::Frame& frame) {
  const auto starts = [](std::string_view name, const auto& prefixes) {
    return std::ranges::any_of(prefixes, [&](auto prefix) { return name.starts_with(prefix); });
  };
  const v1::Module* module = module_of(report, frame);
  const std::string& function = frame.function();
  return (module && starts(file_name(module->path()), kSystemLibraries)) ||
         frame.kind() == v1::Frame::STUB || starts(function, kRaisingFunctions) ||
         starts(function, kBridgingFunctions) || function == "abort" || function == "raise";
}

std::vector<const v1::Frame*> crashed_frames(const v1::Report& report) {
  std::vector<const v1::Frame*> frames;
  const v1::Thread* thread = crashed_thread(report);
  if (const v1::Stack* stack = thread ? stack_of(report, *thread) : nullptr) {
    for (const uint32_t index : stack->frames()) {
      if (std::cmp_less(index, report.frames_size())) frames.push_back(&report.frames(index));
    }
  }
  return frames;
}

const v1::Frame* culprit_frame(const v1::Report& report) {
  const auto frames = crashed_frames(report);
  if (frames.empty()) return nullptr;
  // HotSpot's own errors are caught while it writes about them, deep inside its reporter.
  const auto reporter = std::find_if(frames.rbegin(), frames.rend(), [](const v1::Frame* frame) {
    return frame->function().starts_with("VMError::") ||
           frame->function().starts_with("report_java_out_of_memory");
  });
  const auto found = std::find_if(reporter.base(), frames.end(), [&](const v1::Frame* frame) {
    return (frame->has_module() || !frame->function().empty()) && !is_system_frame(report, *frame);
  });
  return found == frames.end() ? frames.front() : *found;
}

std::string what_happened(const v1::Report& report) {
  const std::string& signal = report.signal().name();
  switch (report.kind()) {
    case v1::Report::INTERNAL_ERROR:
      return "JVM internal error";
    case v1::Report::NATIVE_OOM:
      return "Out of native memory";
    case v1::Report::JAVA_OOM:
      return "Java OutOfMemoryError";
    case v1::Report::OOM_KILLED:
      return "Killed by the out-of-memory killer";
    case v1::Report::KILLED:
      return "Killed by " + (signal.empty() ? "a signal" : signal);
    case v1::Report::VANISHED:
      return "Vanished";
    case v1::Report::SNAPSHOT:
      return "Snapshot";
    default:
      if (report.signal().stack_overflow()) return "Stack overflow";
      if (!report.exception_type().empty()) return "Uncaught " + report.exception_type();
      return signal.empty() ? "Crash" : signal;
  }
}

std::string report_title(const v1::Report& report) {
  constexpr size_t kPartLimit = 120;
  std::string title = shortened(what_happened(report), kPartLimit);
  const bool out_of_memory =
      report.kind() == v1::Report::JAVA_OOM || report.kind() == v1::Report::NATIVE_OOM;
  if (const v1::Frame* frame = out_of_memory ? nullptr : culprit_frame(report)) {
    title += " in " + shortened(frame_name(report, *frame), kPartLimit);
  }
  std::string_view message = trimmed(report.message());
  const size_t place_end = message.find("): ");
  if (message.starts_with("Internal Error (") && place_end != std::string_view::npos)
    message.remove_prefix(place_end + 3);
  for (const auto noise : {"fatal error: "sv, "OutOfMemory encountered: "sv}) {
    if (message.starts_with(noise)) message.remove_prefix(noise.size());
  }
  if (!message.empty()) title += ": " + shortened(take_line(message), kPartLimit);
  return title;
}

}  // namespace epitaph
