#include "handler/capture/stack_writer.h"

#include <algorithm>

#include "epitaph/v1/report.pb.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

size_t number_of(const Modules& modules, const Module& module) {
  const auto all = modules.all();
  return std::ranges::lower_bound(all, module.range.start, {},
                                  [](const Module* one) { return one->range.start; }) -
         all.begin();
}

void add_jvm_frame(const JvmFrame& jvm, v1::Frame& frame) {
  using Kind = JvmFrame::Kind;
  frame.set_kind(jvm.kind == Kind::kInterpreted ? v1::Frame::INTERPRETED
                 : jvm.kind == Kind::kCompiled  ? v1::Frame::COMPILED
                                                : v1::Frame::STUB);
  frame.set_function(valid_utf8(jvm.function));
  frame.set_signature(valid_utf8(jvm.signature));
  frame.set_file(valid_utf8(jvm.file));
  frame.set_line(jvm.line);
  if (jvm.bci) frame.set_bci(*jvm.bci);
  frame.set_compiler(jvm.compiler);
  frame.set_inlined(jvm.inlined);
  frame.set_native_method(jvm.native_method);
  frame.set_hidden(jvm.hidden);
  frame.set_osr(jvm.osr);
  frame.set_deoptimized(jvm.deoptimized);
}

void add_frame(const Modules& modules, const WalkedFrame& walked, v1::Frame& frame) {
  const Module* module = module_of(modules, walked);
  frame.set_kind(module && module->file_name() == "libjvm.so" ? v1::Frame::VM : v1::Frame::NATIVE);
  frame.set_address(walked.pc.value());
  if (module) frame.set_module(number_of(modules, *module));
  frame.set_found_by(static_cast<v1::Frame::FoundBy>(walked.found_by));
  frame.set_interrupted(walked.interrupted);
  if (walked.gap) frame.set_gap(walked.gap);
  if (walked.jvm) add_jvm_frame(*walked.jvm, frame);
}

void add_modules(const Modules& modules, v1::Report& report) {
  for (const Module* module : modules.all()) {
    v1::Module& out = *report.add_modules();
    out.set_path(valid_utf8(module->path));
    out.set_build_id(module->build_id);
    out.set_start(module->range.start.value());
    out.set_end(module->range.end.value());
    out.set_load_bias(module->load_bias);
    out.set_deleted(module->header.deleted);
  }
}

}  // namespace

const Module* module_of(const Modules& modules, const WalkedFrame& frame) {
  // A call can be the last instruction of its module.
  return frame.jvm ? nullptr : modules.find(frame.pc - !frame.interrupted);
}

void write_stacks(const StackTable& table, const Modules& modules, v1::Report& report) {
  add_modules(modules, report);
  for (const WalkedFrame* frame : table.frames()) add_frame(modules, *frame, *report.add_frames());
  for (const StackTable::Stack* stack : table.stacks()) {
    v1::Stack& out = *report.add_stacks();
    out.mutable_frames()->Add(stack->frames.begin(), stack->frames.end());
    out.set_end(static_cast<v1::Stack::End>(stack->end));
    if (stack->detail) out.set_end_detail(stack->detail);
  }
}

}  // namespace epitaph
