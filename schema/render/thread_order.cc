#include "schema/render/thread_order.h"

#include <algorithm>
#include <array>
#include <set>

#include "schema/signature/frames.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

using namespace std::string_view_literals;

// Parts of the names of the C library's functions in which a thread sleeps.
constexpr std::array kSleeps = {"futex"sv, "wait"sv,   "poll"sv, "select"sv, "sleep"sv,
                                "pause"sv, "accept"sv, "recv"sv, "join"sv,   "suspend"sv};

bool sleeps_in(std::string_view function) {
  return function == "syscall" || function == "read" || function.ends_with("libc_read") ||
         std::ranges::any_of(kSleeps,
                             [&](auto part) { return function.find(part) != function.npos; });
}

bool is_asleep(const v1::Report& report, const v1::Thread& thread, const v1::Stack& stack) {
  if (thread.java_state().ends_with("WAITING")) return true;
  for (const uint32_t index : stack.frames()) {
    const v1::Frame& frame = report.frames(index);
    if (frame.kind() != v1::Frame::NATIVE || !is_noise(report, frame)) break;
    if (sleeps_in(frame.function())) return true;
  }
  return false;
}

size_t start_of_character(std::string_view text, size_t at) {
  while (at < text.size() && (text[at] & 0xc0) == 0x80) ++at;
  return at;
}

}  // namespace

Activity activity_of(const v1::Report& report, const v1::Thread& thread) {
  if (thread.has_waits_for()) return Activity::kWaitsForLock;
  const v1::Stack* stack = stack_of(report, thread);
  if (!stack || stack->frames().empty()) return Activity::kUnknown;
  if (!is_asleep(report, thread, *stack)) return Activity::kRuns;
  const bool in_application = std::ranges::any_of(stack->frames(), [&](uint32_t index) {
    const v1::Frame& frame = report.frames(index);
    const v1::Module* module = module_of(report, frame);
    const bool is_launcher = report.has_jvm() && module && file_name(module->path()) == "java";
    return frame.kind() != v1::Frame::VM && !is_launcher && !is_noise(report, frame);
  });
  return in_application ? Activity::kWaitsInApplication : Activity::kIdle;
}

std::vector<std::string> distinct_names(const std::vector<std::string>& names, size_t width) {
  constexpr size_t kDots = 3;
  constexpr size_t kContext = 6;
  const size_t head = width / 3 + kDots;
  const size_t window = width - head;
  const std::set<std::string_view> sorted(names.begin(), names.end());
  std::vector<std::string> fitted;
  for (const std::string_view name : names) {
    if (name.size() <= width) {
      fitted.emplace_back(name);
      continue;
    }
    const auto shared_with = [&](std::string_view other) -> size_t {
      return std::ranges::mismatch(name, other).in1 - name.begin();
    };
    const auto own = sorted.find(name);
    size_t shared = own != sorted.begin() ? shared_with(*std::prev(own)) : 0;
    if (std::next(own) != sorted.end()) shared = std::max(shared, shared_with(*std::next(own)));
    // Where the start tells it apart, the end has its number.
    const size_t last = name.size() - window;
    const size_t start =
        shared + kDots < head ? last : std::min(shared - std::min(shared, kContext), last);
    fitted.push_back(start <= head
                         ? shortened(name, width)
                         : shortened(name, head) +
                               shortened(name.substr(start_of_character(name, start)), window));
  }
  return fitted;
}

}  // namespace epitaph
