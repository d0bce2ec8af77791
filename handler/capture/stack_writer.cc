#include "handler/capture/stack_writer.h"

#include <algorithm>

#include "epitaph/v1/report.pb.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

// A call can be the last instruction of its function, or of its line.
Address instruction_of(const WalkedFrame& frame) { return frame.pc - !frame.interrupted; }

size_t number_of(const Modules& modules, const Module& module) {
  const auto all = modules.all();
  return std::ranges::lower_bound(all, module.range.start, {},
                                  [](const Module* one) { return one->range.start; }) -
         all.begin();
}

void place_frame(const Modules& modules, const WalkedFrame& walked, v1::Frame& frame) {
  const Module* module = walked.jvm ? nullptr : modules.find(instruction_of(walked));
  frame.set_kind(module && module->file_name() == "libjvm.so" ? v1::Frame::VM : v1::Frame::NATIVE);
  frame.set_address(walked.pc.value());
  if (module) frame.set_module(number_of(modules, *module));
  frame.set_found_by(static_cast<v1::Frame::FoundBy>(walked.found_by));
  frame.set_interrupted(walked.interrupted);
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

}  // namespace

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

StackWriter::StackWriter(const StackTable& table, Modules& modules, const CaptureOptions& options)
    : table_(table), modules_(modules), options_(options) {
  for (const WalkedFrame* frame : table.frames()) {
    const Module* module = native_module(*frame);
    if (!module) continue;
    Lookup& lookup = lookups_[module];
    if (lookup.addresses.empty()) modules.hold(*module);
    lookup.addresses.push_back(instruction_of(*frame).value() - module->load_bias);
  }
}

const Module* StackWriter::native_module(const WalkedFrame& frame) const {
  return frame.jvm ? nullptr : modules_.find(instruction_of(frame));
}

void StackWriter::symbolize(Deadline deadline, v1::Report& report) {
  frames_.resize(table_.frames().size());
  stacks_.resize(table_.stacks().size());
  for (auto& [module, lookup] : lookups_) {
    v1::Module& out = *report.mutable_modules(static_cast<int>(number_of(modules_, *module)));
    out.set_symbols(v1::Module::NONE);
    lookup.file = modules_.file(*module);
    if (!lookup.file) continue;
    std::ranges::sort(lookup.addresses);
    lookup.addresses.erase(std::ranges::unique(lookup.addresses).begin(), lookup.addresses.end());
    const auto debug_file = lookup.file->section(".debug_info")
                                ? nullptr
                                : ElfFile::open_debug_file(options_.debug_root, module->build_id);
    auto found = epitaph::symbolize(*lookup.file, {debug_file.get(), options_.debug_file_lines},
                                    lookup.addresses, deadline);
    out.set_symbols(static_cast<v1::Module::Symbols>(found.source));
    lookup.symbols = std::move(found.symbols);
  }
}

void StackWriter::write_frames(const WalkedFrame& walked, v1::Report& report) const {
  v1::Frame* frame = report.add_frames();
  place_frame(modules_, walked, *frame);
  if (walked.gap) frame->set_gap(walked.gap);
  if (walked.jvm) add_jvm_frame(*walked.jvm, *frame);
  const Module* module = native_module(walked);
  const Lookup* lookup = module ? &lookups_.at(module) : nullptr;
  if (!lookup || !lookup->file) return;

  const uint64_t address = instruction_of(walked).value() - module->load_bias;
  const Symbol& symbol = lookup->symbols[std::ranges::lower_bound(lookup->addresses, address) -
                                         lookup->addresses.begin()];
  for (const SourceFrame& source : symbol.frames) {
    frame->set_function(valid_utf8(source.function));
    frame->set_file(valid_utf8(source.file));
    frame->set_line(source.line);
    if (&source == &symbol.frames.back()) break;
    frame->set_inlined(true);
    frame = report.add_frames();
    place_frame(modules_, walked, *frame);
  }
  if (symbol.function_start) {
    frame->set_function_offset(walked.pc.value() - module->load_bias - *symbol.function_start);
  }
}

std::optional<uint32_t> StackWriter::write(uint32_t number, v1::Report& report) {
  if (stacks_[number] || bytes_ > options_.stack_bytes) return stacks_[number];
  const StackTable::Stack& stack = *table_.stacks()[number];
  stacks_[number] = report.stacks_size();
  v1::Stack& out = *report.add_stacks();
  out.set_end(static_cast<v1::Stack::End>(stack.end));
  if (stack.detail) out.set_end_detail(stack.detail);
  for (const uint32_t frame : stack.frames) {
    Written& written = frames_[frame];
    if (written.count == 0) {
      written.first = report.frames_size();
      write_frames(*table_.frames()[frame], report);
      written.count = report.frames_size() - written.first;
      for (int index = static_cast<int>(written.first); index < report.frames_size(); ++index) {
        bytes_ += report.frames(index).ByteSizeLong();
      }
    }
    for (uint32_t index = 0; index < written.count; ++index) out.add_frames(written.first + index);
  }
  bytes_ += out.ByteSizeLong();
  return stacks_[number];
}

}  // namespace epitaph
