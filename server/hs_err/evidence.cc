// What a log says of the faulting instruction, and of the places that the registers point into.
#include <algorithm>

#include "handler/arch/arch.h"
#include "handler/evidence/access.h"
#include "handler/evidence/instruction.h"
#include "server/hs_err/pattern.h"
#include "server/hs_err/sections.h"

namespace epitaph::hs_err {
namespace {

// The dump has bytes on some CPUs, and whole instructions on others.
std::string code_at(const Log& log, Cpu cpu, uint64_t pc) {
  static const Pattern row(R"(^(?:=>)?0x([0-9a-f]+):\s+(.*))");
  static const Pattern unit(R"(^\s*(([0-9a-f]{8}|[0-9a-f]{2})\b))");
  std::string code;
  for (const std::string_view line : log.from("Instructions:")) {
    uint64_t address = 0;
    re2::StringPiece rest;
    if (line.starts_with("Instructions:")) continue;
    if (!row.find(line, RE2::Hex(&address), &rest)) break;
    re2::StringPiece digits;
    for (uint32_t value = 0; unit.find({rest.data(), rest.size()}, &digits, RE2::Hex(&value));) {
      const size_t size = digits.size() / 2;
      for (size_t at = 0; at < size; ++at, ++address) {
        if (address != pc + code.size()) continue;
        code += static_cast<char>(value >> 8 * (cpu == Cpu::kPpc64 ? size - 1 - at : at));
      }
      rest.remove_prefix(digits.end() - rest.begin());
    }
    if (code.size() >= kLongestInstruction) break;
  }
  return code;
}

void add_stack(std::string_view line, std::vector<Area>& areas) {
  static const Pattern bounds(R"(stack(?:\(|: )0x([0-9a-f]+),0x([0-9a-f]+))");
  static const Pattern id(R"(.*[ \[]id=(\d+))");
  uint64_t start = 0;
  uint64_t end = 0;
  int32_t tid = 0;
  if (bounds.find(line, RE2::Hex(&start), RE2::Hex(&end)) && id.find(line, &tid)) {
    areas.push_back({{Address(start), Address(end)}, v1::Pointee::STACK, tid});
  }
}

std::vector<Area> areas_of(const Log& log) {
  // "[start, top, end)" or "[start, end)"
  static const Pattern range(R"(\[0x([0-9a-f]+), ?(?:0x[0-9a-f]+, ?)?0x([0-9a-f]+)[\])])");
  std::vector<Area> areas;
  const auto add = [&](std::string_view line, v1::Pointee::Kind kind) {
    uint64_t start = 0;
    uint64_t end = 0;
    if (range.find(line, RE2::Hex(&start), RE2::Hex(&end))) {
      areas.push_back({{Address(start), Address(end)}, kind});
    }
  };
  add_stack(log.value("Current thread"), areas);
  for (const char* heading : {"Java Threads:", "Other Threads:"}) {
    for (const std::string_view line : log.block(heading)) add_stack(line, areas);
  }
  for (const std::string_view line : log.block("Heap:")) add(line, v1::Pointee::JAVA_HEAP);
  for (const std::string_view line : log.lines()) {
    if (line.starts_with("bounds [")) add(line, v1::Pointee::CODE_CACHE);
  }
  return areas;
}

}  // namespace

void read_evidence(const Log& log, const ErrorSite& site, v1::Report& report) {
  const auto cpu = cpu_named(report.host().arch());
  if (!cpu) return;
  std::string maps;
  for (const std::string_view line : log.block("Dynamic libraries:")) maps.append(line) += '\n';
  std::vector<Mapping> mappings = parse_mappings(maps);
  std::ranges::sort(mappings, {}, [](const Mapping& each) { return each.range.start; });

  // After a stray jump, the bytes at the pc are data.
  const v1::Signal& signal = report.signal();
  const bool fetched = site.pc && signal.name() != "SIGTRAP" &&
                       (signal.name() == "SIGILL" || signal.name() == "SIGFPE" ||
                        !signal.has_fault_address() || signal.fault_address() != *site.pc);
  const std::string code = fetched ? code_at(log, *cpu, *site.pc) : "";
  add_access({*cpu, Address(site.pc.value_or(0)), code},
             AddressMap(report, mappings, areas_of(log)), report);
  // Logs are often shortened, and the mappings that are left make any bit look like the only one.
  if (signal.has_access() && log.from("END.").empty() && log.from("elapsed time:").empty()) {
    report.mutable_signal()->mutable_access()->clear_flipped_bit();
    report.mutable_signal()->mutable_access()->clear_flipped_pointee();
  }
}

}  // namespace epitaph::hs_err
