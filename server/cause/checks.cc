// Deaths that the program, or a tool within it, chose.
#include <algorithm>
#include <array>

#include "schema/text/text.h"
#include "server/cause/rules.h"

namespace epitaph::cause {
namespace {

using namespace std::string_view_literals;

struct Sanitizer {
  std::string_view frame_start;
  const char* name;
};

// Only what reports an error, since their allocators and interceptors are on healthy stacks too.
constexpr std::array kSanitizers = std::to_array<Sanitizer>({
    {"__asan::Report", "AddressSanitizer"},
    {"__asan_report_", "AddressSanitizer"},
    {"__ubsan_handle_", "UndefinedBehaviorSanitizer"},
    {"__tsan::OutputReport", "ThreadSanitizer"},
    {"__tsan::ReportRace", "ThreadSanitizer"},
    {"__msan_warning", "MemorySanitizer"},
    {"__lsan::HandleLeaks", "LeakSanitizer"},
    {"__lsan::DoLeakCheck", "LeakSanitizer"},
});

struct Check {
  std::string_view frame_start;
  const char* summary;
};

// The more specific first.
constexpr std::array kChecks = std::to_array<Check>({
    {"core::panicking::panic_bounds_check", "Rust code panicked at an index out of bounds."},
    {"core::option::unwrap_failed", "Rust code panicked when it unwrapped None."},
    {"core::option::expect_failed", "Rust code panicked when it unwrapped None."},
    {"core::result::unwrap_failed", "Rust code panicked when it unwrapped an error."},
    {"core::panicking::", "Rust code panicked."},
    {"std::panicking::begin_panic", "Rust code panicked."},
    {"runtime.goPanicIndex", "Go code panicked at an index out of range."},
    {"runtime.gopanic", "Go code panicked, and nothing recovered."},
    {"google::LogMessage", "A CHECK failed, or the program logged a fatal error."},
    {"absl::log_internal::LogMessage", "A CHECK failed, or the program logged a fatal error."},
    {"std::thread::~thread", "A std::thread was destroyed without being joined or detached."},
    {"std::__glibcxx_assert_fail", "A check in the C++ standard library failed."},
    {"__cxa_pure_virtual",
     "A pure virtual function was called, on an object under construction or already destroyed."},
});

std::string said(const Death& death) {
  std::string_view message = death.report.message();
  return shortened(take_line(message), 300);
}

bool raised_by_itself(const Death& death) {
  return death.report.kind() == v1::Report::SIGNAL && death.signal.has_sender_pid() &&
         death.signal.sender_pid() == death.report.process().pid();
}

}  // namespace

const v1::Frame* Death::frame_starting(std::string_view start) const {
  const auto found = std::ranges::find_if(
      frames, [&](const v1::Frame* frame) { return frame->function().starts_with(start); });
  return found == frames.end() ? nullptr : *found;
}

Answer sanitizer_finding(const Death& death) {
  constexpr std::string_view kFinding = "AddressSanitizer: ";
  const bool has_finding = death.report.message().starts_with(kFinding);
  const auto* sanitizer = std::ranges::find_if(
      kSanitizers, [&](const Sanitizer& each) { return death.frame_starting(each.frame_start); });
  if (!has_finding && sanitizer == kSanitizers.end()) return {};
  LikelyCause cause{
      "sanitizer_finding",
      has_finding ? fmt::format("AddressSanitizer found: {}.", said(death).substr(kFinding.size()))
                  : fmt::format("{} found an error.", sanitizer->name),
      {fmt::format("It stopped the program in {}.", death.culprit())},
      "Read the sanitizer's own report, on standard error or at its log_path, for the other stacks "
      "that it knows of."};
  if (sanitizer != kSanitizers.end()) {
    cause.evidence.push_back(
        fmt::format("{} is on the stack.",
                    frame_name(death.report, *death.frame_starting(sanitizer->frame_start))));
  }
  return cause;
}

Answer failed_check(const Death& death) {
  const std::string next_step =
      fmt::format("Find what led to the state that {} rejects.", death.culprit());
  if (death.report.message().starts_with("FATAL ERROR in native method")) {
    // -Xcheck:jni speaks with the same words.
    if (death.frame_starting("checked_jni_") && !death.frame_starting("checked_jni_FatalError")) {
      return LikelyCause{"jni_misuse",
                         "-Xcheck:jni caught native code in a wrong call.",
                         {"It said: " + said(death)},
                         fmt::format("Correct the call that {} makes.", death.culprit())};
    }
    return LikelyCause{"failed_check",
                       "Native code gave up, through JNI's FatalError.",
                       {"It said: " + said(death)},
                       next_step};
  }
  if (death.signal.name() != "SIGABRT" || !raised_by_itself(death)) return {};
  if (death.label().starts_with("assertion ")) {
    return LikelyCause{
        "failed_check", "An assertion failed.", {"The C library said: " + said(death)}, next_step};
  }
  for (const Check& check : kChecks) {
    const v1::Frame* frame = death.frame_starting(check.frame_start);
    if (!frame) continue;
    return LikelyCause{
        "failed_check",
        check.summary,
        {fmt::format("{} led to {}.", death.culprit(), frame_name(death.report, *frame))},
        next_step + " The program's own log or standard error may say more."};
  }
  return {};
}

bool Death::at_trap() const {
  // musl's allocator uses hlt.
  constexpr std::array kTraps = {"ud0"sv, "ud1"sv, "ud2"sv, "udf"sv, "brk"sv, "trap"sv, "hlt"sv};
  return std::ranges::any_of(kTraps,
                             [&](auto trap) { return signal.instruction().starts_with(trap); });
}

Answer deliberate_trap(const Death& death) {
  const bool breakpoint =
      death.faulted_with("SIGTRAP") &&
      (death.signal.code_name() == "SI_KERNEL" || death.signal.code_name() == "TRAP_BRKPT");
  if (!breakpoint && !death.at_trap()) return {};
  return LikelyCause{
      "deliberate_trap",
      "The code ran into a trap that it, or its compiler, had placed there.",
      {breakpoint ? fmt::format("A breakpoint instruction was hit in {}.", death.culprit())
                  : fmt::format("{} ran `{}`.", death.culprit(), death.signal.instruction())},
      "Look there for __builtin_trap or a hardening check. A compiler also traps where behaviour "
      "is undefined, as at the end of a function that lacks its return."};
}

Answer raised_signal(const Death& death) {
  const std::string& name = death.signal.name();
  const bool on_macos = !death.frames.empty() && death.frames[0]->function() == "__pthread_kill";
  const bool looks_like_fault =
      name == "SIGSEGV" || name == "SIGBUS" || name == "SIGILL" || name == "SIGFPE";
  // Under a handler's frames there may be a real fault, which it has only raised again.
  const auto below_top = std::ranges::find(death.frames, false, &v1::Frame::interrupted);
  if (!looks_like_fault || !(raised_by_itself(death) || on_macos) ||
      std::ranges::any_of(below_top, death.frames.end(), &v1::Frame::interrupted)) {
    return {};
  }
  return LikelyCause{"raised_signal",
                     fmt::format("There was no fault: the process sent {} to itself.", name),
                     {fmt::format("The signal arrived in {}.", death.culprit())},
                     "Look for a call of raise, kill or pthread_kill, as in a test of crash "
                     "handling or a watchdog."};
}

}  // namespace epitaph::cause
