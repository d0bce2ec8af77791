#include "handler/unwind/hotspot/layout.h"

#include <fmt/core.h>

namespace epitaph::hotspot {
namespace {

int major_version(const VmTables& tables, Peek peek) {
  const auto major = peek.at<int32_t>(Address(tables["Abstract_VM_Version::_vm_major_version"]));
  // Until JDK 9 HotSpot had version numbers of its own, and JDK 8's is 25.
  const bool own_numbers = tables["Abstract_VM_Version::_vm_security_version"] == kAbsent;
  return own_numbers && major != 0 ? major - 17 : major;
}

CpuLayout cpu_layout(const VmTables& tables, Cpu cpu) {
  switch (cpu) {
    case Cpu::kX86_64:
      return {false, -24, -8, {-64, -56}, -48, {{3, 1, -56, 0}, {12, 4, -64, -8}}};
    case Cpu::kAarch64:
      return {false, -24, -8, {-72, -56}, -64, {{19, 10, -72, -8}}};
    case Cpu::kPpc64le:
    case Cpu::kPpc64:
      break;
  }
  const auto locals = static_cast<int64_t>(-tables["frame::entry_frame_locals_size"]);
  return {true, -104, -32, {-64, -64}, locals, {{14, 18, locals + 32, 8}}};
}

}  // namespace

Layout::Layout(const VmTables& tables, Peek peek, Cpu target_cpu)
    : tables_(tables), major(major_version(tables, peek)), cpu(cpu_layout(tables, target_cpu)) {
  if (target_cpu == Cpu::kPpc64) {
    fault = "big-endian JVMs are not supported";
  } else if (major == 0) {
    fault = "libjvm's tables are missing or not yet filled in";
  } else if (major < kOldestJdk || major > kNewestJdk) {
    fault = fmt::format("JDK {} is unknown: this version of Epitaph walks JDK {} to {}", major,
                        kOldestJdk, kNewestJdk);
  }
}

uint64_t Layout::need(std::string_view names) {
  const uint64_t value = tables_[names];
  if (value == kAbsent && fault.empty()) fault = fmt::format("this JVM does not export {}", names);
  return value;
}

Layout::Part Layout::part(std::string_view pointer, std::string_view offset,
                          decltype(Part::form) form) {
  if (tables_[pointer] != kAbsent) return {tables_[pointer], Part::kPointer};
  return {need(offset), form};
}

}  // namespace epitaph::hotspot
