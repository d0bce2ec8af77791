#include "schema/render/thread_printer.h"

#include <fmt/format.h>

#include <algorithm>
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
    : report_(report), page_(page), stacks_(report, page, folds) {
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
    line += " in " + page_.styled(style_of(*frame), shortened(frame_name(report_, *frame), 200));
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

void ThreadPrinter::print_stack(const v1::Thread& thread) {
  if (thread.has_waits_for())
    page_.line("  " + page_.styled(Style::kWarning, wait_text(thread.waits_for())));
  stacks_.print(thread);
}

void ThreadPrinter::print_crashed(const v1::Thread& thread) {
  const char* role = crashed_thread_role(report_);
  page_.line();
  page_.line(page_.styled(Style::kBold, fmt::format("Thread {} {}", thread_name(thread), role)) +
             page_.styled(Style::kFaint, thread_state(thread)));
  print_stack(thread);
  stacks_.print_unnamed_modules(thread);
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
  page_.line(fmt::format(
      "  {:>4}  {:<{}}  {}{}", threads.size(), page_.plain(names), kNameWidth + 5,
      frame ? page_.styled(style_of(*frame), shortened(frame_name(report_, *frame), 200))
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
