#include "schema/render/stack_printer.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "schema/render/names.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

using Style = Page::Style;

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

}  // namespace

Style style_of(const v1::Frame& frame) { return letter_of(frame.kind()).second; }

StackPrinter::StackPrinter(const v1::Report& report, Page& page, bool folds)
    : report_(report),
      page_(page),
      folds_(folds),
      frames_(report.frames_size(), [this](uint32_t index) { return frame_line(index); }) {}

std::string StackPrinter::frame_line(uint32_t index) const {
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
size_t StackPrinter::print_runtime(std::span<const uint32_t> frames) {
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

void StackPrinter::print_unnamed_modules(const v1::Thread& thread) {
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

void StackPrinter::print(const v1::Thread& thread) {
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

}  // namespace epitaph
