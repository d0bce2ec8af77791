#include "handler/worker/fallback_walk.h"

#include <algorithm>

#include "handler/unwind/frame.h"

namespace epitaph {
namespace {

Stop stop_for(LibunwindStack::End end) {
  switch (end) {
    case LibunwindStack::End::kComplete:
      return {};
    case LibunwindStack::End::kNoUnwindInfo:
      return {WalkEnd::kNoUnwindInfo, "libunwind-ptrace has no call-frame information here"};
    case LibunwindStack::End::kFrameLimit:
      return {WalkEnd::kFrameLimit};
    case LibunwindStack::End::kTimeLimit:
      return {WalkEnd::kTimeLimit};
    default:
      return {WalkEnd::kBadFrame, "libunwind-ptrace found no caller"};
  }
}

}  // namespace

void walk_with_libunwind(LiveProcess& process, const Thread& thread, Deadline deadline,
                         WalkedStack& stack) {
  const LibunwindStack found = process.walk_with_libunwind(thread.tid, deadline);
  const Registers& start = *thread.registers;
  const auto first = std::ranges::find_if(found.frames, [&](const LibunwindStack::Frame& frame) {
    return frame.pc == start.pc() && frame.sp == start.sp();
  });
  stack = {{{.pc = start.pc(), .interrupted = thread.interrupted}}, stop_for(found.end)};
  if (first == found.frames.end()) {
    if (found.end == LibunwindStack::End::kComplete) stack.stop = stop_for(LibunwindStack().end);
    return;
  }
  for (const LibunwindStack::Frame& frame : std::span(first + 1, found.frames.end())) {
    stack.frames.push_back(
        {.pc = frame.pc, .found_by = FoundBy::kCfi, .interrupted = frame.interrupted});
  }
}

}  // namespace epitaph
