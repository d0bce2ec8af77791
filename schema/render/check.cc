#include <vector>

#include "epitaph/v1/report.pb.h"
#include "schema/render/names.h"
#include "schema/render/render.h"

namespace epitaph {

Result<> check_report(const v1::Report& report) {
  constexpr uint64_t kMaxFlatBytes = uint64_t{4} << 30;
  constexpr uint64_t kBytesAroundFrame = 64;
  constexpr char kTooLarge[] = "the report's stacks would take over 4 GiB as text";

  std::vector<uint64_t> frame_bytes;
  frame_bytes.reserve(report.frames_size());
  for (const v1::Frame& frame : report.frames()) {
    const v1::Module* module = module_of(report, frame);
    if (frame.has_module() && !module) {
      return failure("frame {} names module {}, but the report has {} modules", frame_bytes.size(),
                     frame.module(), report.modules_size());
    }
    frame_bytes.push_back(kBytesAroundFrame + frame.function().size() + frame.file().size() +
                          frame.signature().size() + frame.gap().size() + frame.compiler().size() +
                          (module ? module->path().size() : 0));
  }

  std::vector<uint64_t> stack_bytes;
  for (const v1::Stack& stack : report.stacks()) {
    uint64_t bytes = stack.end_detail().size();
    for (const uint32_t index : stack.frames()) {
      if (index >= frame_bytes.size()) {
        return failure("stack {} names frame {}, but the report has {} frames", stack_bytes.size(),
                       index, frame_bytes.size());
      }
      bytes += frame_bytes[index];
    }
    stack_bytes.push_back(bytes);
  }

  uint64_t total = 0;
  for (const v1::Exception& exception : report.exceptions()) {
    if (exception.has_stack() && exception.stack() >= stack_bytes.size()) {
      return failure("an exception names stack {}, but the report has {} stacks", exception.stack(),
                     stack_bytes.size());
    }
    total += exception.has_stack() ? stack_bytes[exception.stack()] : 0;
    if (total > kMaxFlatBytes) return Error{kTooLarge};
  }
  if (const v1::FreedBy& freed = report.freed_by();
      freed.has_stack() && freed.stack() >= stack_bytes.size()) {
    return failure("the free names stack {}, but the report has {} stacks", freed.stack(),
                   stack_bytes.size());
  }
  total += report.freed_by().has_stack() ? stack_bytes[report.freed_by().stack()] : 0;
  for (const v1::Thread& thread : report.threads()) {
    if (!thread.has_stack()) continue;
    if (thread.stack() >= stack_bytes.size()) {
      return failure("thread {} names stack {}, but the report has {} stacks", thread.tid(),
                     thread.stack(), stack_bytes.size());
    }
    total += stack_bytes[thread.stack()];
    if (total > kMaxFlatBytes) return Error{kTooLarge};
  }
  return {};
}

}  // namespace epitaph
