#include "handler/unwind/hotspot/jvm.h"

#include <fmt/core.h>

#include <algorithm>

#include "handler/unwind/hotspot/layout_check.h"

namespace epitaph::hotspot {
namespace {

constexpr int kMaxOptions = 1024;
constexpr size_t kMaxArgument = size_t{16} * 1024;
constexpr uint64_t kUnlimited = uint64_t{1} << 62;

constexpr std::pair<const char*, const char*> kCollectors[] = {
    {"-XX:UseG1GC", "G1"},
    {"-XX:UseParallelGC", "Parallel"},
    {"-XX:UseZGC", "ZGC"},
    {"-XX:UseShenandoahGC", "Shenandoah"},
    {"-XX:UseConcMarkSweepGC", "CMS"},
    {"-XX:UseSerialGC", "Serial"},
};

// "OpenJDK 64-Bit Server VM (25.472-b08) for linux-amd64 JRE (1.8.0_472-b08), built on ..."
// JDK 8's own release string is HotSpot's version, which nobody knows it by. Some vendors put
// their name in brackets of its own before the version.
void parse_banner(const std::string& banner, JvmFacts& facts) {
  facts.name = banner.substr(0, banner.find(" ("));
  const size_t end = banner.find("), built");
  const size_t start = banner.rfind('(', end);
  if (end != std::string::npos && start != std::string::npos) {
    facts.version = banner.substr(start + 1, end - start - 1);
  }
}

std::string doubt_about(const Jvm& jvm) {
  std::string doubt = jvm.cpu == Cpu::kX86_64 ? x86_decoder_fault() : "";
  if (!jvm.layout.untested()) return doubt;
  return fmt::format(
      "they are from JDK {}, which is untested, and were read as JDK {}'s source says{}{}",
      jvm.layout.major, std::clamp(jvm.layout.major, Layout::kOldestJdk, Layout::kNewestJdk),
      doubt.empty() ? "" : "; ", doubt);
}

}  // namespace

Jvm::Jvm(Cpu target_cpu, Memory& memory, Modules& target_modules, const Module& library)
    : cpu(target_cpu),
      peek(memory),
      modules(target_modules),
      libjvm(library),
      tables(VmTables::read(peek, modules, libjvm)),
      layout(tables, peek, cpu) {
  if (!layout.untested() || layout.major == 0) return;
  const std::string mismatch = layout.fault.empty() ? check_layout(*this) : layout.fault;
  if (!mismatch.empty()) {
    layout.fault = fmt::format("JDK {} is untested, and {}", layout.major, mismatch);
  }
}

JvmFacts Jvm::facts() const {
  const auto variable = [&](std::string_view name) { return Address(tables[name]); };
  JvmFacts facts;
  facts.unwalkable = layout.fault;
  if (layout.fault.empty()) facts.doubt = doubt_about(*this);
  parse_banner(peek.text(variable("Abstract_VM_Version::_s_internal_vm_info_string"), 1024), facts);
  facts.command = peek.text(variable("Arguments::_java_command"), kMaxArgument);
  facts.max_heap_bytes = peek.at<uint64_t>(variable("-XX:MaxHeapSize"));
  const auto metaspace = peek.at<uint64_t>(variable("-XX:MaxMetaspaceSize"));
  facts.max_metaspace_bytes = metaspace < kUnlimited ? metaspace : 0;
  const auto direct = peek.at<uint64_t>(variable("-XX:MaxDirectMemorySize"));
  facts.max_direct_bytes = direct != 0 ? direct : facts.max_heap_bytes;
  facts.thread_stack_bytes = peek.at<uint64_t>(variable("-XX:ThreadStackSize")) * 1024;
  for (const auto& [flag, name] : kCollectors) {
    if (facts.collector.empty() && peek.at<uint8_t>(variable(flag))) facts.collector = name;
  }
  if (facts.collector.empty() && layout.major == 8) facts.collector = "Serial";  // needs no flag
  const Address options = peek.pointer(variable("Arguments::_jvm_args_array"));
  const int count = std::min(peek.at<int32_t>(variable("Arguments::_num_jvm_args")), kMaxOptions);
  for (int i = 0; i < count; ++i)
    facts.options.push_back(peek.text(options + i * kWord, kMaxArgument));
  return facts;
}

}  // namespace epitaph::hotspot
