#include <algorithm>
#include <utility>

#include "schema/render/names.h"
#include "schema/text/text.h"
#include "server/hs_err/frames.h"
#include "server/hs_err/pattern.h"
#include "server/hs_err/sections.h"

namespace epitaph::hs_err {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

struct Walk {
  std::vector<v1::Frame> frames;
  v1::Stack::End end = v1::Stack::END_UNSPECIFIED;
};

// 'JavaThread "main" daemon [_thread_in_vm, id=31389, stack(...)]' or 'VMThread [stack: ...]
// [id=7]'
v1::Thread parse_thread(std::string_view text) {
  static const Pattern quoted_name(R"re(^[^"]*"(.*)"[^"]*$)re");
  static const Pattern id(R"(.*[ \[]id=(\d+))");
  static const Pattern state(R"(.*\[_thread_(\w+?)(?:_trans)?,)");
  // Up to JDK 8, the VM's own threads have only a type.
  static const Pattern type(R"(\b(\w+Thread) \[stack)");
  v1::Thread thread;
  if (std::string name; quoted_name.find(text, &name) || type.find(text, &name)) {
    thread.set_name(valid_utf8(name));
  }
  if (int32_t tid = 0; id.find(text, &tid)) thread.set_tid(tid);
  if (std::string name; state.find(text, &name)) thread.set_vm_state(lower_case(name));
  return thread;
}

// "C2: 344047 27370   !   4       a.B::c (812 bytes)"
std::string method_in_compilation(const Log& log) {
  static const Pattern task(R"((\S+)::(\S+))");
  const Log::Lines lines = log.block("Current CompileTask:");
  std::string holder;
  std::string name;
  return !lines.empty() && task.find(lines[0], &holder, &name) ? valid_utf8(holder + "." + name)
                                                               : "";
}

// The frames under the heading that is the first of `lines`.
Walk read_block(Log::Lines lines, FrameReader& reader, std::optional<uint64_t> pc) {
  // A wrapped line or another thread's output is a few lines among the frames.
  constexpr int kMostUnread = 3;
  Walk walk;
  int unread = 0;
  for (const std::string_view line : lines.subspan(std::min<size_t>(1, lines.size()))) {
    if (line.empty()) continue;
    auto frame = reader.read(line, walk.frames.empty() ? pc : std::nullopt);
    if (frame) {
      if (std::exchange(unread, 0) > 0) frame->set_gap("a line of the log could not be read");
      walk.frames.push_back(std::move(*frame));
    }
    if (line.starts_with("...<more frames>")) walk.end = v1::Stack::FRAME_LIMIT;
    if (line.find("[error occurred during error reporting (printing native") != kNowhere) {
      walk.end = v1::Stack::BAD_FRAME;
    }
    if (!frame && (walk.frames.empty() || walk.end != v1::Stack::END_UNSPECIFIED ||
                   line.starts_with("Java frames:") || ++unread > kMostUnread))
      break;
  }
  return walk;
}

// From code without a frame pointer, HotSpot's native walk can jump over the innermost Java frames.
void restore_skipped_frames(Walk& walk, const Walk& java) {
  const auto first = std::ranges::find_if(walk.frames, is_java_frame);
  if (first == walk.frames.end() || first == walk.frames.begin()) return;
  const auto same = std::ranges::find(java.frames, first->function(), &v1::Frame::function);
  if (same == java.frames.end() || std::none_of(java.frames.begin(), same, is_java_frame)) return;
  const auto start = std::ranges::find_if(java.frames, is_java_frame);
  walk.frames.insert(first, start, same)->set_gap("the log's native stack skips to a later frame");
}

// HotSpot's native walk often stops before the Java frames, which it then lists apart.
void append_java_frames(Walk& walk, Walk java) {
  auto next = java.frames.begin();
  for (const v1::Frame& frame : walk.frames) {
    if (!is_java_frame(frame)) continue;
    next = std::ranges::find(next, java.frames.end(), frame.function(), &v1::Frame::function);
    if (next == java.frames.end()) return;
    ++next;
  }
  if (std::none_of(next, java.frames.end(), is_java_frame)) return;
  if (!walk.frames.empty() && walk.frames.back().function() == next->function()) ++next;
  if (next == java.frames.end()) return;
  if (walk.frames.empty() || !is_java_frame(walk.frames.back()))
    next->set_gap("the log's native stack stops here");
  walk.frames.insert(walk.frames.end(), next, java.frames.end());
  walk.end = java.end;
}

void add_stack(Walk walk, v1::Thread& thread, v1::Report& report) {
  if (walk.frames.empty()) return;
  thread.set_stack(report.stacks_size());
  v1::Stack& stack = *report.add_stacks();
  stack.set_end(walk.end);
  // Equal frames are one, so that a recursion is seen as such.
  std::map<std::string, uint32_t> known;
  for (v1::Frame& frame : walk.frames) {
    const auto [found, added] = known.emplace(frame.SerializeAsString(), report.frames_size());
    if (added) *report.add_frames() = std::move(frame);
    stack.add_frames(found->second);
  }
}

void add_listed_threads(const Log& log, v1::Report& report) {
  for (const char* heading : {"Java Threads:", "Other Threads:"}) {
    for (const std::string_view line : log.block(heading)) {
      if (!line.starts_with("0x")) continue;
      v1::Thread thread = parse_thread(line);
      if (thread.tid() != 0 && thread.tid() != report.threads(0).tid())
        *report.add_threads() = std::move(thread);
    }
  }
}

v1::Thread& thread_with(int32_t tid, v1::Report& report) {
  auto& threads = *report.mutable_threads();
  const auto found = std::find_if(threads.begin() + 1, threads.end(),
                                  [&](const v1::Thread& each) { return each.tid() == tid; });
  v1::Thread& thread = found == threads.end() ? *threads.Add() : *found;
  thread.set_tid(tid);
  return thread;
}

}  // namespace

void read_threads(const Log& log, const ErrorSite& site, v1::Report& report) {
  static const Pattern processed(R"(^JavaThread 0x\w+ \(nid = (\d+)\) was being processed)");
  v1::Thread& crashed = *report.add_threads() = parse_thread(log.value("Current thread"));
  crashed.set_crashed(true);
  if (crashed.tid() == 0) crashed.set_tid(site.tid);
  crashed.set_compiling(method_in_compilation(log));
  // The log names the operation under way, whichever thread has crashed.
  static const Pattern operation(R"(^0x\w+\): (\w+))");
  if (std::string name; log.value("Current thread").find("VMThread") != kNowhere &&
                        operation.find(log.value("VM_Operation ("), &name)) {
    crashed.set_vm_operation(name);
  }
  if (report.has_signal()) report.mutable_signal()->set_tid(crashed.tid());
  add_listed_threads(log, report);

  FrameReader reader(report);
  Walk walk = read_block(log.from("Native frames:"), reader, site.pc);
  if (walk.frames.empty()) {
    if (auto frame = reader.read(site.frame, site.pc)) walk.frames.push_back(std::move(*frame));
  }
  if (site.pc && !walk.frames.empty()) {
    walk.frames[0].set_interrupted(true);
    walk.frames[0].set_found_by(v1::Frame::CONTEXT);
  }

  Walk java = read_block(log.from("Java frames:"), reader, std::nullopt);
  const Log::Lines other = log.from("JavaThread 0x");
  if (int32_t tid = 0; !other.empty() && processed.find(other[0], &tid)) {
    add_stack(std::move(java), thread_with(tid, report), report);
  } else {
    restore_skipped_frames(walk, java);
    append_java_frames(walk, std::move(java));
  }
  add_stack(std::move(walk), crashed, report);
}

void read_registers(const Log& log, v1::Thread& thread) {
  static const Pattern assignment(R"(^[\s,]*((\w+)\s*=0x([0-9a-f]+)\b))");
  for (std::string_view line : log.block("Registers:")) {
    re2::StringPiece whole;
    std::string name;
    for (uint64_t value = 0; !line.empty();) {
      if (!assignment.find(line, &whole, &name, RE2::Hex(&value))) {
        // A masked value.
        line.remove_prefix(std::min(line.find(' ', line.find('=')), line.size()));
        continue;
      }
      v1::Register& added = *thread.add_registers();
      added.set_name(lower_case(name));
      added.set_value(value);
      line.remove_prefix(whole.end() - line.begin());
    }
  }
}

}  // namespace epitaph::hs_err
