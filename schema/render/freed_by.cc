#include "schema/render/freed_by.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

#include "schema/render/names.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

using Frames = std::vector<const v1::Frame*>;

constexpr size_t kLongestName = 200;

std::string who(const v1::Thread& thread) {
  return thread.name().empty() ? fmt::format("thread {}", thread.tid())
                               : fmt::format("\"{}\"", shortened(thread.name(), kLongestName));
}

// The innermost frame of the application, and in a JVM its Java line. A cleaner's thread has only
// the JDK's.
Frames::const_iterator telling_frame(const v1::Report& report, const Frames& frames) {
  return std::ranges::min_element(frames, {}, [&](const v1::Frame* frame) {
    const bool is_own = !is_noise(report, *frame) && frame->kind() != v1::Frame::VM;
    if (is_java_frame(*frame)) {
      if (frame->native_method() || frame->hidden()) return 4;
      // A proxy has no lines.
      return !is_own ? 1 : frame->line() == 0 ? 0 : -1;
    }
    return !is_own ? 5 : frame->function().empty() ? 3 : 2;
  });
}

// "org.apache.lucene"
std::string_view library_of(std::string_view method) {
  std::string_view package = method.substr(0, method.rfind('.'));
  package = package.substr(0, package.rfind('.') + 1);
  while (std::ranges::count(package, '.') > 3)
    package = package.substr(0, package.rfind('.', package.size() - 2) + 1);
  return package;
}

// A Java library that is told to close something only does as its caller says.
const v1::Frame* freeing_frame(const v1::Report& report, const Frames& frames) {
  constexpr std::array<std::string_view, 6> kClosers = {".close",   ".release", ".free",
                                                        ".dispose", ".destroy", ".decRef"};
  const auto first = telling_frame(report, frames);
  if (first == frames.end()) return nullptr;
  const v1::Frame* entry = *first;
  for (const v1::Frame* frame : std::span(first, frames.end())) {
    if (!is_java_frame(*frame) || is_noise(report, *frame)) continue;
    if (library_of(frame->function()) != library_of(entry->function())) {
      const auto is_called = [&](std::string_view name) {
        return entry->function().ends_with(name);
      };
      return std::ranges::any_of(kClosers, is_called) ? frame : *first;
    }
    entry = frame;
  }
  return *first;
}

Frames frames_of(const v1::Report& report, const v1::Thread& thread) {
  Frames frames;
  const v1::Stack* stack = stack_of(report, thread);
  for (const uint32_t index : (stack ? *stack : v1::Stack::default_instance()).frames()) {
    if (std::cmp_less(index, report.frames_size())) frames.push_back(&report.frames(index));
  }
  return frames;
}

std::string at(const v1::Report& report, const v1::Frame* frame) {
  if (!frame) return "";
  const std::string name = " at " + shortened(frame_name(report, *frame), kLongestName);
  return frame->line() == 0
             ? name
             : fmt::format("{} ({}:{})", name, file_name(frame->file()), frame->line());
}

// A JNI function with a line says more of a bad access than its Java caller.
std::string victim_text(const v1::Report& report, const v1::Thread& victim) {
  const Frames frames = frames_of(report, victim);
  const auto java = telling_frame(report, frames);
  const auto best = std::find_if(frames.begin(), java, [&](const v1::Frame* frame) {
    return frame->kind() == v1::Frame::NATIVE && frame->line() != 0 && !is_noise(report, *frame);
  });
  return " by " + who(victim) + at(report, best == frames.end() ? nullptr : *best);
}

const char* use_of(const v1::Report& report) {
  switch (report.signal().access().kind()) {
    case v1::Access::READ:
      return "Read";
    case v1::Access::WRITE:
      return "Written";
    case v1::Access::EXECUTE:
      return "Called";
    default:
      return "Used";
  }
}

}  // namespace

v1::Thread freeing_thread(const v1::FreedBy& freed) {
  v1::Thread thread;
  thread.set_tid(freed.tid());
  thread.set_name(freed.name());
  if (freed.has_stack()) thread.set_stack(freed.stack());
  return thread;
}

std::string deed_text(const v1::FreedBy& freed) {
  const std::string size = byte_size(freed.end() - freed.start());
  const std::string file = shortened(file_name(freed.path()), kLongestName);
  switch (freed.call()) {
    case v1::FreedBy::FREE:
      return "freed a block of " + size;
    case v1::FreedBy::REALLOC:
      return "reallocated a block of " + size;
    case v1::FreedBy::DLCLOSE:
      return "unloaded " + (file.empty() ? "a library" : file);
    case v1::FreedBy::MREMAP:
      return "remapped " + (file.empty() ? size : file);
    default:
      return "unmapped " + (file.empty() ? size : file);
  }
}

std::string delay_text(const v1::FreedBy& freed) {
  const uint64_t us = freed.before_fault_us();
  return us < 1000        ? "under 1 ms"
         : us < 1'000'000 ? fmt::format("{} ms", us / 1000)
                          : duration_text(static_cast<double>(us) / 1e6);
}

std::string freed_by_text(const v1::Report& report) {
  if (!report.has_freed_by()) return "";
  const v1::FreedBy& freed = report.freed_by();
  const v1::Thread freer = freeing_thread(freed);
  const v1::Thread* victim = crashed_thread(report);
  return fmt::format("{}{}, {} after {} {}{}.", use_of(report),
                     victim ? victim_text(report, *victim) : "", delay_text(freed),
                     victim && victim->tid() == freed.tid() ? "the same thread" : who(freer),
                     deed_text(freed), at(report, freeing_frame(report, frames_of(report, freer))));
}

void put_freed_by(JsonWriter& json, const v1::Report& report) {
  const v1::FreedBy& freed = report.freed_by();
  json.field("summary", freed_by_text(report));
  if (freed.call() != v1::FreedBy::CALL_UNSPECIFIED)
    json.field("call", lower_case(v1::FreedBy::Call_Name(freed.call())));
  json.field("tid", freed.tid());
  json.field("name", freed.name());
  json.time("time", freed.time_us());
  json.key("before_fault_us").number(freed.before_fault_us());
  json.field("start_address", fmt::format("{:#x}", freed.start()));
  json.field("end_address", fmt::format("{:#x}", freed.end()));
  json.field("path", freed.path());
  json.field("build_id", freed.build_id());
  json.field("no_stack", freed.no_stack());
}

}  // namespace epitaph
