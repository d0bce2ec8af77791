#include "server/hs_err/frames.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "schema/render/names.h"
#include "schema/text/text.h"
#include "server/hs_err/pattern.h"

namespace epitaph::hs_err {
namespace {

std::string demangled(const std::string& name) {
  // Each back-reference ends in '_' and can double the result, so very many would never finish.
  constexpr int kMostReferences = 32;
  if (!name.starts_with("_Z") || std::ranges::count(name, '_') > kMostReferences) return name;
  const std::unique_ptr<char, decltype(&std::free)> result(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), &std::free);
  return result ? result.get() : name;
}

// "os::abort(bool)+0x1c  (os_posix.cpp:803)"
void read_symbol(std::string_view text, v1::Frame& frame) {
  static const Pattern source(R"((?:^|\s)\(([^()\s]+):(\d+)\)$)");
  static const Pattern offset(R"(^(.+)\+0x([0-9a-f]+)$)");
  constexpr std::string_view kNoSource = "(no source info available)";
  if (text.ends_with(kNoSource)) text = trimmed(text.substr(0, text.size() - kNoSource.size()));
  std::string symbol(text);
  std::string file;
  if (uint32_t line = 0; source.find(text, &file, &line)) {
    frame.set_file(valid_utf8(file));
    frame.set_line(line);
    symbol = trimmed(text.substr(0, text.rfind('(')));
  }
  std::string function = symbol;
  if (uint64_t bytes = 0; offset.find(symbol, &function, RE2::Hex(&bytes)))
    frame.set_function_offset(bytes);
  frame.set_function(valid_utf8(demangled(function)));
}

// "3285% c2 a.B.c(I)V module@1 (110 bytes) @ 0x7f68 [0x7f60+0x8]" or "a.B.c(I)V+12 module@1"
bool read_java(std::string_view text, v1::Frame& frame) {
  static const Pattern method(
      R"(^(?:\d+(%?)\s+)?(?:([cC][12]|jvmci|JVMCI|aot)\s+)?([^(]+\.[^(]+)(\(\S*?\)\[*(?:L[^;]*;|\w))(?:\+(\d{1,5}))?)");
  static const Pattern address(R"(\((\d+) bytes\) @ 0x([0-9a-f]+))");
  std::string osr;
  std::string compiler;
  std::string function;
  std::string signature;
  std::string bci;
  if (!method.find(text, &osr, &compiler, &function, &signature, &bci)) return false;
  frame.set_function(valid_utf8(function));
  frame.set_signature(valid_utf8(signature));
  frame.set_compiler(lower_case(compiler));
  frame.set_osr(!osr.empty());
  if (!bci.empty()) frame.set_bci(std::stoi(bci));
  uint64_t bytecodes = 0;
  if (uint64_t pc = 0; address.find(text, &bytecodes, RE2::Hex(&pc))) {
    frame.set_address(pc);
    frame.set_native_method(bytecodes == 0);
  }
  return true;
}

// "~StubRoutines::call_stub 0x00007fa37eb38fa6"
void read_stub(std::string_view text, v1::Frame& frame) {
  static const Pattern with_address(R"(^(.*?)\s+0x([0-9a-f]+)$)");
  if (text.starts_with('~')) text.remove_prefix(1);
  std::string name(text);
  if (uint64_t pc = 0; with_address.find(text, &name, RE2::Hex(&pc))) frame.set_address(pc);
  frame.set_function(valid_utf8(name));
}

}  // namespace

FrameReader::FrameReader(v1::Report& report) : report_(report) {
  for (int i = 0; i < report.modules_size(); ++i)
    modules_.emplace(file_name(report.modules(i).path()), i);
}

// "[libc.so.6+0x7b93c]  cfree+0x1c" or "0x0000000030000000"
bool FrameReader::read_native(std::string_view text, std::optional<uint64_t> pc, v1::Frame& frame) {
  static const Pattern in_module(R"(^\[(.+?)\+0x([0-9a-f]+)\]\s*(.*))");
  static const Pattern bare(R"(^0x([0-9a-f]+))");
  std::string name;
  std::string symbol;
  uint64_t offset = 0;
  if (!in_module.find(text, &name, RE2::Hex(&offset), &symbol)) {
    if (!bare.find(text, RE2::Hex(&offset))) return false;
    frame.set_address(offset);
    return true;
  }
  const auto [found, added] = modules_.emplace(valid_utf8(name), report_.modules_size());
  if (added) report_.add_modules()->set_path(found->first);
  v1::Module& module = *report_.mutable_modules(found->second);
  if (pc && added) {
    module.set_start(*pc - offset);
    module.set_load_bias(module.start());
  }
  frame.set_module(found->second);
  frame.set_address(module.load_bias() + offset);
  read_symbol(symbol, frame);
  return true;
}

std::optional<v1::Frame> FrameReader::read(std::string_view line, std::optional<uint64_t> pc) {
  if (line.size() < 3 || (line[1] != ' ' && line[1] != '\t')) return std::nullopt;
  const std::string_view text = trimmed(line.substr(2, line.find("[error occurred", 2) - 2));
  v1::Frame frame;
  switch (line[0]) {
    case 'C':
    case 'V':
      frame.set_kind(line[0] == 'C' ? v1::Frame::NATIVE : v1::Frame::VM);
      return read_native(text, pc, frame) ? std::optional(frame) : std::nullopt;
    case 'A':
    case 'J':
    case 'j':
      frame.set_kind(line[0] == 'j' ? v1::Frame::INTERPRETED : v1::Frame::COMPILED);
      if (!read_java(text, frame)) return std::nullopt;
      break;
    case 'v':
      frame.set_kind(v1::Frame::STUB);
      read_stub(text, frame);
      break;
    default:
      return std::nullopt;
  }
  if (pc) frame.set_address(*pc);
  return frame;
}

}  // namespace epitaph::hs_err
