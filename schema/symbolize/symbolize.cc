#include "schema/symbolize/symbolize.h"

#include <algorithm>

#include "epitaph/v1/report.pb.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

struct Lookup {
  uint64_t load_bias = 0;
  std::vector<uint64_t> addresses;
  std::optional<ModuleSymbols> found;

  // A call can be the last instruction of its function, or of its line.
  uint64_t address_of(const v1::Frame& frame) const {
    return frame.address() - !frame.interrupted() - load_bias;
  }
  const Symbol& symbol_of(const v1::Frame& frame) const {
    return found
        ->symbols[std::ranges::lower_bound(addresses, address_of(frame)) - addresses.begin()];
  }
};

// Replaces whatever an earlier lookup had to say about the module.
void note_problem(const v1::Module& module, const std::string& problem, v1::Report& report) {
  const std::string what = "debug information of " + module.path();
  auto& missing = *report.mutable_missing();
  const auto earlier = std::ranges::find(missing, what, &v1::Missing::what);
  if (earlier != missing.end()) missing.erase(earlier);
  if (problem.empty()) return;
  v1::Missing& added = *missing.Add();
  added.set_what(what);
  added.set_why(valid_utf8(problem));
}

void set_source(const SourceFrame& source, v1::Frame& frame) {
  if (!source.function.empty()) frame.set_function(valid_utf8(source.function));
  if (!source.file.empty()) frame.set_file(valid_utf8(source.file));
  frame.set_line(source.line);
}

// Appends the calls that were inlined at `frame` to the report, and names `frame` itself.
void name_frame(const Lookup& lookup, v1::Frame& frame, v1::Report& report) {
  const Symbol& symbol = lookup.symbol_of(frame);
  for (const SourceFrame& source : std::span(symbol.frames).first(symbol.frames.size() - 1)) {
    v1::Frame& call = *report.add_frames() = frame;
    call.clear_function();
    call.clear_function_offset();
    call.set_inlined(true);
    set_source(source, call);
    frame.clear_gap();
  }
  set_source(symbol.frames.back(), frame);
  if (symbol.function_start) {
    frame.set_function_offset(frame.address() - lookup.load_bias - *symbol.function_start);
  }
}

void rewrite_frames(std::span<const Lookup> lookups, v1::Report& report) {
  google::protobuf::RepeatedPtrField<v1::Frame> old;
  old.Swap(report.mutable_frames());
  std::vector<uint32_t> starts;  // of the frames that each old one has become
  for (v1::Frame& frame : old) {
    starts.push_back(report.frames_size());
    if (frame.has_module() && !frame.inlined() && lookups[frame.module()].found) {
      name_frame(lookups[frame.module()], frame, report);
    }
    *report.add_frames() = std::move(frame);
  }
  starts.push_back(report.frames_size());
  if (report.frames_size() == old.size()) return;
  for (v1::Stack& stack : *report.mutable_stacks()) {
    google::protobuf::RepeatedField<uint32_t> frames;
    for (const uint32_t index : stack.frames()) {
      for (uint32_t added = starts[index]; added < starts[index + 1]; ++added) frames.Add(added);
    }
    stack.mutable_frames()->Swap(&frames);
  }
}

}  // namespace

bool symbolize(v1::Report& report, const SymbolLookup& lookup) {
  std::vector<Lookup> lookups;
  for (const v1::Module& module : report.modules()) lookups.push_back({module.load_bias()});
  for (const v1::Frame& frame : report.frames()) {
    if (!frame.has_module()) continue;
    Lookup& one = lookups[frame.module()];
    one.addresses.push_back(one.address_of(frame));
  }
  bool answered = false;
  for (int index = 0; index < report.modules_size(); ++index) {
    v1::Module& module = *report.mutable_modules(index);
    auto& [load_bias, addresses, found] = lookups[index];
    if (addresses.empty() || module.symbols() == v1::Module::DWARF) continue;
    std::ranges::sort(addresses);
    addresses.erase(std::ranges::unique(addresses).begin(), addresses.end());
    found = lookup(index, addresses);
    if (!found) continue;
    answered = true;
    module.set_symbols(static_cast<v1::Module::Symbols>(found->source));
    note_problem(module, found->problem, report);
  }
  if (answered) rewrite_frames(lookups, report);
  return answered;
}

}  // namespace epitaph
