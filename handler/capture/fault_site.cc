#include "handler/capture/fault_site.h"

#include <algorithm>
#include <csignal>

#include "epitaph/v1/report.pb.h"
#include "handler/evidence/instruction.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

// HotSpot probes up to 50 pages below the stack pointer.
constexpr uint64_t kProbeBytes = 256 << 10;
constexpr uint64_t kLargestFrameBytes = 64 << 20;

// The fault is just below a stack, and the stack pointer is there too.
bool is_stack_overflow(std::span<const Mapping> mappings, const SignalInfo& info,
                       const Registers& registers) {
  const Address fault = info.address;
  const Address sp = registers.sp();
  if (info.number != SIGSEGV || fault == registers.pc()) return false;
  const auto is_stack = [](const Mapping& mapping) { return mapping.writable && !mapping.shared; };
  const auto above = std::ranges::upper_bound(
      mappings, fault, {}, [](const Mapping& mapping) { return mapping.range.end; });
  const auto stack = std::find_if(above, mappings.end(), is_stack);
  if (stack == mappings.end()) return false;
  // HotSpot opens its guard pages once they are hit, to have room for its own report.
  if (stack->range.contains(fault)) {
    return info.code == SEGV_ACCERR && std::min(sp - fault, fault - sp) <= kProbeBytes;
  }
  if (stack->range.contains(sp)) return sp - fault <= kProbeBytes;
  // A large frame takes the stack pointer far past the guard before anything is touched.
  const Mapping* own = mapping_at(mappings, sp);
  return !(own && is_stack(*own)) && stack->range.start - sp <= kLargestFrameBytes &&
         (fault >= sp || sp - fault <= kProbeBytes);
}

}  // namespace

void add_fault_site(Target& target, const SignalInfo& info, const Registers& registers,
                    v1::Signal& signal) {
  if (!info.has_address()) return;
  signal.set_stack_overflow(is_stack_overflow(target.mappings(), info, registers));
  const Mapping* mapping = mapping_at(target.mappings(), info.address);
  if (!mapping) return;
  v1::Mapping& out = *signal.mutable_fault_mapping();
  out.set_start(mapping->range.start.value());
  out.set_end(mapping->range.end.value());
  out.set_offset(mapping->offset);
  out.set_permissions({mapping->readable ? 'r' : '-', mapping->writable ? 'w' : '-',
                       mapping->executable ? 'x' : '-', mapping->shared ? 's' : 'p'});
  out.set_path(valid_utf8(mapping->path));
  if (!mapping->is_file()) return;
  if (const auto size = target.file_size(*mapping)) out.set_file_size(*size);
}

std::string read_code(Memory& memory, Address pc) {
  std::string code(kLongestInstruction, '\0');
  const auto bytes = std::as_writable_bytes(std::span(code));
  size_t size = memory.read_some(pc, bytes);
  if (size > 0 && size < bytes.size()) size += memory.read_some(pc + size, bytes.subspan(size));
  code.resize(size);
  return code;
}

}  // namespace epitaph
