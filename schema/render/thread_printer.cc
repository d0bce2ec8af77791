#include "schema/render/thread_printer.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <span>
#include <unordered_map>
#include <utility>

#include "schema/render/endings.h"
#include "schema/render/freed_by.h"
#include "schema/render/locks.h"
#include "schema/render/names.h"
#include "schema/render/thread_order.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

using Style = Page::Style;

constexpr size_t kNameWidth = 36;

struct Repeat {
  size_t period = 1;
  size_t times = 1;
};

// The recursion that starts at the first frame, if folding it saves some lines.
Repeat leading_repeat(std::span<const uint32_t> frames) {
  constexpr size_t kLongestPeriod = 64;
  constexpr size_t kFewestFolded = 4;
  Repeat best;
  for (size_t period = 1; period <= kLongestPeriod && period * 3 <= frames.size(); ++period) {
    const auto later = frames.subspan(period);
    const size_t equal = std::ranges::mismatch(later, frames).in1 - later.begin();
    const size_t times = equal / period + 1;
    if (times < 3 || (times - 1) * period < kFewestFolded) continue;
    if (times * period > best.times * best.period + period) best = {period, times};
  }
  return best;
}

std::pair<std::string_view, Style> letter_of(v1::Frame::Kind kind) {
  switch (kind) {
    case v1::Frame::NATIVE:
      return {"C", Style::kBold};
    case v1::Frame::VM:
      return {"V", Style::kVm};
    case v1::Frame::INTERPRETED:
      return {"j", Style::kJava};
    case v1::Frame::COMPILED:
      return {"J", Style::kJava};
    case v1::Frame::STUB:
      return {"v", Style::kVm};
    default:
      return {"?", Style::kPlain};
  }
}

std::vector<std::string> frame_notes(const v1::Report& report, const v1::Frame& frame) {
  std::vector<std::string> notes;
  if (const v1::Module* module = module_of(report, frame); module && !frame.function().empty()) {
    notes.push_back(
        fmt::format("{}+{:#x}", file_name(module->path()), frame.address() - module->load_bias()));
  }
  if (!frame.compiler().empty()) notes.push_back(frame.compiler());
  if (frame.has_bci() && frame.line() == 0 && !frame.native_method()) {
    notes.push_back(fmt::format("bci {}", frame.bci()));
  }
  if (frame.native_method()) notes.emplace_back("native method");
  if (frame.osr()) notes.emplace_back("osr");
  if (frame.deoptimized()) notes.emplace_back("deoptimized");
  if (frame.inlined()) notes.emplace_back("inlined");
  return notes;
}

std::string_view why_it_ended(v1::Stack::End end) {
  switch (end) {
    case v1::Stack::COMPLETE:
      return "";
    case v1::Stack::NO_REGISTERS:
      return "the thread's registers could not be read";
    case v1::Stack::NO_UNWIND_INFO:
      return "no unwind information";
    case v1::Stack::UNREADABLE_MEMORY:
      return "unreadable memory";
    case v1::Stack::BAD_FRAME:
      return "a corrupt frame";
    case v1::Stack::VM_DATA:
      return "the JVM's data could not be used";
    case v1::Stack::FRAME_LIMIT:
      return "too many frames";
    case v1::Stack::TIME_LIMIT:
      return "out of time";
    default:
      return "";
  }
}

std::string thread_name(const v1::Thread& thread) {
  if (thread.name().empty()) return thread.tid() ? std::to_string(thread.tid()) : "without a name";
  if (thread.tid() == 0) return fmt::format("\"{}\"", thread.name());
  return fmt::format("{} \"{}\"", thread.tid(), thread.name());
}

std::string thread_state(const v1::Thread& thread) {
  std::vector<std::string> parts;
  if (!thread.java_state().empty()) parts.push_back(thread.java_state());
  // To the VM every thread that sleeps is "blocked", an idle one too.
  if (!thread.vm_state().empty() && thread.vm_state() != "blocked")
    parts.push_back(thread.vm_state());
  if (thread.has_joins_tid()) parts.push_back(fmt::format("joining thread {}", thread.joins_tid()));
  if (thread.unmounted()) parts.emplace_back("virtual, not mounted");
  if (!thread.compiling().empty()) parts.push_back("compiling " + thread.compiling());
  if (thread.has_virtual_thread()) {
    parts.push_back(fmt::format("carrying virtual thread \"{}\"", thread.virtual_thread()));
  }
  return parts.empty() ? "" : fmt::format("  {}", fmt::join(parts, ", "));
}

// Where a thread is: its innermost frame of the application, or failing that of Java or the VM.
const v1::Frame* telling_frame(const v1::Report& report, const v1::Stack& stack) {
  const auto rank = [&](uint32_t index) {
    const v1::Frame& frame = report.frames(index);
    const std::string& name = frame.function();
    if (is_java_frame(frame)) return is_noise(report, frame) ? 1 : 0;
    if (name.empty() || is_noise(report, frame)) return 4;
    const bool waits = name.find("Monitor::wait") != std::string::npos ||
                       name.starts_with("os::") || name.starts_with("Platform") ||
                       name.starts_with("PosixSemaphore");
    return waits ? 3 : 2;
  };
  const auto best = std::ranges::min_element(stack.frames(), {}, rank);
  return best == stack.frames().end() ? nullptr : &report.frames(*best);
}

// Where a thread asked for its lock. Java code may have called native code that did.
const v1::Frame* locking_frame(const v1::Report& report, const v1::Stack& stack) {
  const auto own = std::ranges::find_if(stack.frames(), [&](uint32_t index) {
    const v1::Frame& frame = report.frames(index);
    return frame.kind() != v1::Frame::VM && !is_noise(report, frame);
  });
  return own == stack.frames().end() ? telling_frame(report, stack) : &report.frames(*own);
}

// Threads with the same key are printed together. A summary names the owner but not the lock.
std::string folding_key(const v1::Thread& thread, bool in_full) {
  std::string key =
      fmt::format("{}{}", thread.has_stack() ? int64_t{thread.stack()} : -1, thread_state(thread));
  const v1::Wait& wait = thread.waits_for();
  if (wait.has_owner_tid()) key += fmt::format("\n{}", wait.owner_tid());
  if (in_full && thread.has_waits_for()) key += '\n' + lock_text(wait);
  return key;
}

}  // namespace

ThreadPrinter::ThreadPrinter(const v1::Report& report, Page& page, bool folds)
    : report_(report),
      page_(page),
      folds_(folds),
      frames_(report.frames_size(), [this](uint32_t index) { return frame_line(index); }) {
  if (std::ranges::none_of(report.threads(), &v1::Thread::has_waits_for)) return;
  for (const v1::Thread& thread : report.threads()) by_tid_.emplace(thread.tid(), &thread);
}

const v1::Thread* ThreadPrinter::find(int32_t tid) const {
  const auto found = by_tid_.find(tid);
  return found == by_tid_.end() ? nullptr : found->second;
}

// Any number of threads can mention one, so its name is cut.
std::string ThreadPrinter::mention(int32_t tid) const {
  constexpr size_t kLongestName = 100;
  const v1::Thread* thread = find(tid);
  if (!thread) return std::to_string(tid);
  const std::string& name =
      thread->virtual_thread().empty() ? thread->name() : thread->virtual_thread();
  return name.empty() ? std::to_string(tid)
                      : fmt::format("{} \"{}\"", tid, shortened(name, kLongestName));
}

std::string ThreadPrinter::wait_text(const v1::Wait& wait) const {
  std::string text = "waits for " + lock_text(wait);
  if (!wait.has_owner_tid()) return text;
  return fmt::format("{}, {} by thread {}", text,
                     wait.kind() == v1::Wait::CLASS_INITIALIZATION ? "begun" : "held",
                     mention(wait.owner_tid()));
}

void ThreadPrinter::print_deadlocked(int32_t tid) {
  const v1::Thread* thread = find(tid);
  const v1::Stack* stack = thread ? stack_of(report_, *thread) : nullptr;
  std::string line = "  " + page_.styled(Style::kBold, "Thread " + mention(tid));
  if (const v1::Frame* frame = stack ? locking_frame(report_, *stack) : nullptr) {
    line += " in " + page_.styled(letter_of(frame->kind()).second,
                                  shortened(frame_name(report_, *frame), 200));
    if (!frame->file().empty()) line += "  " + page_.plain(file_name(frame->file()));
    if (!frame->file().empty() && frame->line() != 0) line += fmt::format(":{}", frame->line());
  }
  page_.line(line);
  if (thread && thread->has_waits_for())
    page_.line("    " + page_.plain(wait_text(thread->waits_for())));
}

void ThreadPrinter::print_exceptions() {
  for (const char* relation = "Uncaught"; const v1::Exception& exception : report_.exceptions()) {
    page_.line();
    page_.line(
        page_.styled(Style::kAlarm,
                     fmt::format("{} {}", std::exchange(relation, "Caused by"), exception.type())));
    if (!exception.message().empty()) page_.block(exception.message(), "  ");
    v1::Thread thrower;
    if (exception.has_stack()) thrower.set_stack(exception.stack());
    print_stack(thrower);
  }
}

void ThreadPrinter::print_deadlocks() {
  // Each thread's own entry has its wait too.
  constexpr int kMostThreads = 64;
  int room = kMostThreads;
  int64_t left_out = 0;
  for (const v1::Deadlock& deadlock : report_.deadlocks()) {
    const int size = deadlock.tids_size();
    const int shown = std::min(size, room);
    room -= shown;
    left_out += size - shown;
    if (shown == 0) continue;
    page_.line();
    page_.line(page_.styled(Style::kAlarm, size == 1
                                               ? "Deadlock of a thread with itself"
                                               : fmt::format("Deadlock of {} threads", size)));
    for (int at = 0; at < shown; ++at) print_deadlocked(deadlock.tids(at));
  }
  if (left_out > 0) {
    page_.line(
        page_.styled(Style::kWarning, fmt::format("  ...  and {} more in deadlocks", left_out)));
  }
}

std::string ThreadPrinter::frame_line(uint32_t index) const {
  const v1::Frame& frame = report_.frames(index);
  const auto [letter, style] = letter_of(frame.kind());
  std::string name = frame.function().empty() ? frame_name(report_, frame) : frame.function();
  if (frame.has_function_offset() && frame.line() == 0 && !frame.function().empty()) {
    name += fmt::format("+{:#x}", frame.function_offset());
  }
  std::string line;
  if (!frame.gap().empty()) {
    line =
        "  " + page_.styled(Style::kWarning, "...  frames are missing here: " + frame.gap()) + '\n';
  }
  line += "  " +
          page_.styled(frame.hidden() ? Style::kFaint : style, fmt::format("{}  {}", letter, name));
  if (!frame.file().empty()) {
    line += "  " + page_.plain(file_name(frame.file()));
    if (frame.line() != 0) line += fmt::format(":{}", frame.line());
  }
  if (const auto notes = frame_notes(report_, frame); !notes.empty()) {
    line += "  " + page_.styled(Style::kFaint, fmt::format("[{}]", fmt::join(notes, ", ")));
  }
  if (frame.found_by() == v1::Frame::GUESS)
    line += "  " + page_.styled(Style::kWarning, "(a guess)");
  return line;
}

// Returns how many of the first frames it has put on one line.
size_t ThreadPrinter::print_runtime(std::span<const uint32_t> frames) {
  constexpr size_t kFewestFolded = 3;
  size_t count = 0;
  for (; count < frames.size(); ++count) {
    const v1::Frame& frame = report_.frames(frames[count]);
    if (!is_noise(report_, frame) || !frame.gap().empty() || frame.found_by() == v1::Frame::GUESS ||
        leading_repeat(frames.subspan(count)).times > 1) {
      break;
    }
  }
  if (count < kFewestFolded) return 0;
  const auto name = [&](size_t at) {
    return shortened(bare_function(frame_name(report_, report_.frames(frames[at]))), 50);
  };
  page_.line(page_.styled(Style::kFaint, fmt::format("  ...  {} runtime frames, from {} to {}",
                                                     count, name(0), name(count - 1))));
  return count;
}

void ThreadPrinter::print_unnamed_modules(const v1::Thread& thread) {
  constexpr size_t kMostModules = 8;
  const v1::Stack* stack = stack_of(report_, thread);
  if (!stack) return;
  std::set<uint32_t> seen;
  for (const uint32_t index : stack->frames()) {
    const v1::Frame& frame = report_.frames(index);
    const v1::Module* module = module_of(report_, frame);
    if (!module || module->build_id().empty() || !frame.function().empty() ||
        is_noise(report_, frame) || seen.size() == kMostModules ||
        !seen.insert(frame.module()).second) {
      continue;
    }
    if (seen.size() == 1) page_.heading("Frames without names");
    page_.line("  " + page_.plain(module->path() + "  build id " + module->build_id()));
  }
  if (seen.empty()) return;
  page_.line("  To name them, find the unstripped file or the debug file of that build, and run:");
  page_.line("    crashctl symbols upload FILE");
}

void ThreadPrinter::print_stack(const v1::Thread& thread) {
  if (thread.has_waits_for())
    page_.line("  " + page_.styled(Style::kWarning, wait_text(thread.waits_for())));
  const v1::Stack* stack = stack_of(report_, thread);
  if (!stack) {
    page_.line(page_.styled(Style::kFaint, "  No stack was recorded."));
    return;
  }
  // In a thread of the runtime's own, its frames are all there is to see.
  const bool folds = folds_ && !std::ranges::all_of(stack->frames(), [&](uint32_t index) {
                       return is_noise(report_, report_.frames(index));
                     });
  for (std::span rest(stack->frames().data(), stack->frames().size()); !rest.empty();) {
    if (const size_t folded =
            folds && rest.data() != stack->frames().data() ? print_runtime(rest) : 0) {
      rest = rest.subspan(folded);
      continue;
    }
    const auto [period, times] = leading_repeat(rest);
    for (const uint32_t index : rest.first(period)) {
      if (!page_.line(frames_[index])) return;
    }
    if (times > 1) {
      const auto what =
          period == 1 ? "frame above repeats" : fmt::format("{} frames above repeat", period);
      page_.line(page_.styled(Style::kWarning,
                              fmt::format("  ...  the {} {} more times", what, times - 1)));
    }
    rest = rest.subspan(period * times);
  }
  if (stack->end() == v1::Stack::COMPLETE) return;
  std::string why(why_it_ended(stack->end()));
  if (!why.empty() && !stack->end_detail().empty()) why += ": ";
  why += stack->end_detail();
  if (!why.empty())
    page_.line(page_.styled(Style::kWarning, "  ...  the stack is cut short: " + why));
}

void ThreadPrinter::print_crashed(const v1::Thread& thread) {
  const char* role = crashed_thread_role(report_);
  page_.line();
  page_.line(page_.styled(Style::kBold, fmt::format("Thread {} {}", thread_name(thread), role)) +
             page_.styled(Style::kFaint, thread_state(thread)));
  print_stack(thread);
  print_unnamed_modules(thread);
}

void ThreadPrinter::print_freed_by() {
  if (!report_.has_freed_by()) return;
  const v1::FreedBy& freed = report_.freed_by();
  const v1::Thread thread = freeing_thread(freed);
  page_.heading(fmt::format("Thread {} {}, {} earlier", thread_name(thread), deed_text(freed),
                            delay_text(freed)));
  if (freed.no_stack().empty()) return print_stack(thread);
  page_.line(page_.styled(Style::kWarning, "  No stack was kept: " + freed.no_stack()));
}

void ThreadPrinter::print_heading(const Threads& threads) {
  constexpr size_t kWidth = 100;
  const v1::Thread& first = *threads.front();
  page_.line();
  if (threads.size() == 1) {
    page_.line(page_.styled(Style::kBold, "Thread " + thread_name(first)) +
               page_.styled(Style::kFaint, thread_state(first)));
    return;
  }
  page_.line(
      page_.styled(Style::kBold, fmt::format("{} threads with the same stack", threads.size())) +
      page_.styled(Style::kFaint, thread_state(first)));
  std::string names;
  for (const v1::Thread* thread : threads) {
    const std::string name = thread_name(*thread);
    if (!names.empty()) names += ',';
    if (!names.empty() && names.size() + name.size() >= kWidth - 2) {
      page_.line(" " + page_.styled(Style::kFaint, std::exchange(names, "")));
    }
    names += ' ' + name;
  }
  page_.line(" " + page_.styled(Style::kFaint, names));
}

void ThreadPrinter::print_summary(const Threads& threads, const std::string& name) {
  const v1::Thread& first = *threads.front();
  const v1::Stack* stack = stack_of(report_, first);
  const v1::Frame* frame = stack ? telling_frame(report_, *stack) : nullptr;
  const std::string names = name + (threads.size() > 1 ? ", ..." : "");
  const v1::Wait& wait = first.waits_for();
  const std::string owner =
      wait.has_owner_tid() ? "  waits for thread " + mention(wait.owner_tid()) : "";
  page_.line(fmt::format("  {:>4}  {:<{}}  {}{}", threads.size(), page_.plain(names),
                         kNameWidth + 5,
                         frame ? page_.styled(letter_of(frame->kind()).second,
                                              shortened(frame_name(report_, *frame), 200))
                               : page_.styled(Style::kFaint, "no stack"),
                         page_.styled(Style::kWarning, owner)));
}

void ThreadPrinter::print_others(const v1::Thread* crashed, bool in_full) {
  std::vector<Threads> folded;
  std::unordered_map<std::string, size_t> places;
  for (const v1::Thread& thread : report_.threads()) {
    if (&thread == crashed) continue;
    const auto [place, added] = places.try_emplace(folding_key(thread, in_full), folded.size());
    if (added) folded.emplace_back();
    folded[place->second].push_back(&thread);
  }
  if (folded.empty()) return;
  std::unordered_map<const v1::Thread*, Activity> activities;
  for (const Threads& threads : folded) activities[threads[0]] = activity_of(report_, *threads[0]);
  std::ranges::stable_sort(folded, {},
                           [&](const Threads& threads) { return activities[threads[0]]; });
  if (in_full) {
    for (const Threads& threads : folded) {
      print_heading(threads);
      print_stack(*threads.front());
    }
    return;
  }
  const int count = report_.threads_size() - (crashed ? 1 : 0);
  const bool has_stacks = report_.stacks_size() > 1;
  page_.heading(fmt::format("{} {}thread{}{}", count, crashed ? "other " : "",
                            count == 1 ? "" : "s",
                            has_stacks ? " (--all-threads prints the stacks)" : ""));
  std::vector<std::string> names;
  names.reserve(folded.size());
  for (const Threads& threads : folded) {
    names.push_back(threads[0]->name().empty() ? thread_name(*threads[0]) : threads[0]->name());
  }
  names = distinct_names(names, kNameWidth);
  for (size_t at = 0; at < folded.size(); ++at) print_summary(folded[at], names[at]);
}

}  // namespace epitaph
