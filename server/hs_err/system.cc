#include <algorithm>
#include <array>

#include "schema/render/names.h"
#include "schema/text/text.h"
#include "server/hs_err/pattern.h"
#include "server/hs_err/sections.h"

namespace epitaph::hs_err {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

struct Collector {
  const char* name;
  std::string_view in_header;  // from JDK 9
  std::string_view in_heap_summary;
};

constexpr std::array kCollectors = std::to_array<Collector>({
    {"G1", " g1 gc", "garbage-first heap"},
    {"Parallel", " parallel gc", "PSYoungGen"},
    {"CMS", " concurrent mark sweep gc", "concurrent mark-sweep generation"},
    {"Serial", " serial gc", "tenured generation"},
    {"Shenandoah", " shenandoah gc", "Shenandoah Heap"},
    {"ZGC", " z gc", "ZHeap"},
});

std::string first_group(const Pattern& pattern, std::string_view text) {
  std::string group;
  return pattern.find(text, &group) ? valid_utf8(group) : "";
}

// "146644 k", "8589934592" or "4g"; zero for anything else, and for what stands for no limit.
uint64_t bytes_in(std::string_view text) {
  static const Pattern size(R"(^(\d+) ?([kKmMgG]?))");
  constexpr uint64_t kNoLimit = uint64_t{1} << 50;
  uint64_t number = 0;
  std::string unit;
  if (!size.find(text, &number, &unit)) return 0;
  const size_t shift = unit.empty() ? 0 : 10 * (1 + std::string_view("kmg").find(lower_case(unit)));
  return number < kNoLimit >> shift ? number << shift : 0;
}

std::string jvm_version(const Log& log) {
  static const Pattern build(R"(build ([^\s)]+)\))");
  static const Pattern in_vm_info(R"( JRE \((\d[^\s)]*)\))");
  static const Pattern short_form(R"(\((\d+\.\d[^\s)]*)\))");
  static const Pattern bare(R"(^(\d+\.\d\S*))");
  // A crash at start-up leaves the build out.
  std::string version = first_group(build, log.value("# JRE version:"));
  if (version.empty()) version = first_group(in_vm_info, log.value("vm_info:"));
  if (version.empty()) version = first_group(short_form, log.value("# JRE version:"));
  // JDK 6 gives it bare, and so do the first of JDK 7.
  if (version.empty()) version = first_group(bare, log.value("# JRE version:"));
  return version.substr(std::min<size_t>(1, version.size())).starts_with(".0_") ? "1." + version
                                                                                : version;
}

// Options are joined by spaces, so only a dash tells one from the rest of another's value.
void add_options(std::string_view options, v1::Jvm& jvm) {
  while (!options.empty()) {
    const std::string_view option = options.substr(0, options.find(" -"));
    jvm.add_options(valid_utf8(trimmed(option)));
    if (option.starts_with("-Xmx")) jvm.set_max_heap_bytes(bytes_in(option.substr(4)));
    options.remove_prefix(std::min(option.size() + 1, options.size()));
  }
}

void read_command(const Log& log, v1::Jvm& jvm) {
  std::string_view options = log.value("jvm_args:");
  std::string_view command = log.value("java_command:");
  if (options.empty() && command.empty()) {
    // The summary has both on one line, and is all that is left of a log that was cut short.
    const std::string_view both = command = log.value("Command Line:");
    while (command.starts_with('-') || command.starts_with("exit ") ||
           command.starts_with("abort ")) {
      command = trimmed(command.substr(std::min(command.find(' '), command.size())));
    }
    options = both.substr(0, both.size() - command.size());
  }
  add_options(options, jvm);
  if (command != "<unknown>") jvm.set_command(valid_utf8(command));
}

void read_jvm(const Log& log, v1::Jvm& jvm) {
  static const Pattern name(R"(^(.*? VM)\b)");
  static const Pattern max_heap(R"(^MaxHeapSize\s+= (\d+))");
  const std::string_view vm = log.value("# Java VM:");
  jvm.set_version(jvm_version(log));
  jvm.set_name(first_group(name, vm));
  read_command(log, jvm);
  for (std::string_view flag : log.block("[Global flags]")) {
    flag = flag.substr(flag.find(' ') + 1);
    if (uint64_t bytes = 0; max_heap.find(flag, &bytes)) jvm.set_max_heap_bytes(bytes);
  }
  const auto* collector = std::ranges::find_if(
      kCollectors, [&](const Collector& each) { return vm.find(each.in_header) != kNowhere; });
  if (collector == kCollectors.end()) {
    collector = std::ranges::find_if(kCollectors, [&](const Collector& each) {
      return !log.from(each.in_heap_summary).empty();
    });
  }
  if (collector != kCollectors.end()) jvm.set_collector(collector->name);
}

std::string distribution(const Log& log) {
  static const Pattern release_file(R"(^(?:DISTRIB_DESCRIPTION|PRETTY_NAME)="?([^"]*))");
  const Log::Lines lines = log.block("OS:");
  for (const std::string_view line : lines) {
    if (std::string name = first_group(release_file, line); !name.empty()) return name;
  }
  std::string_view name = log.value("OS:");
  if (name.empty() && !lines.empty()) name = lines[0];
  name = name.substr(0, name.find("uname:"));
  return name.find('=') == kNowhere ? valid_utf8(name) : "";
}

// For a log that names no distribution or version.
std::string system_name(std::string_view family, std::string_view uname) {
  if (family == "bsd")
    return uname.empty() ? "BSD or macOS" : valid_utf8(uname.substr(0, uname.find(' ')));
  if (family == "aix") return "AIX";
  std::string name(family);
  if (!name.empty()) name[0] -= 'a' - 'A';
  return name;
}

void read_host(const Log& log, v1::Host& host) {
  static const Pattern platform(R"(\b(linux|windows|bsd|solaris|aix)-(\w+))");
  static const Pattern summary(R"(^(?:([\w.-]+), )?(.+), (\d+) cores, \d+[GM], (.*))");
  static const Pattern kernel(R"(^\w+ (?:\S+ )??(\d+\.\d\S*))");
  static const Pattern cpu_count(R"(^total (\d+))");
  std::string family;
  std::string arch;
  if (!platform.find(log.value("# Java VM:"), &family, &arch)) {
    platform.find(log.value("vm_info:"), &family, &arch);
  }
  host.set_arch(arch == "amd64" ? "x86_64" : arch);

  std::string name;
  std::string cpu;
  std::string os;
  uint32_t cpus = 0;
  if (!summary.find(log.value("Host:"), &name, &cpu, &cpus, &os)) {
    cpu_count.find(log.value("CPU:"), &cpus);
    const std::string_view model = log.value("model name");
    cpu = trimmed(model.substr(model.find(':') + 1));
    os = distribution(log);
  }
  host.set_name(name);
  host.set_cpu(valid_utf8(cpu));
  host.set_cpu_count(cpus);
  // JDK 8 on macOS writes "OS:Bsduname:Darwin 25.3.0".
  std::string_view uname = log.value("uname:");
  if (uname.empty()) uname = log.value("OS:Bsduname:");
  host.set_os(os.empty() || os == "Bsd" ? system_name(family, uname) : valid_utf8(trimmed(os)));
  host.set_kernel(first_group(kernel, uname));
}

void read_memory(const Log& log, v1::MemoryUse& memory) {
  static const Pattern physical(R"(physical (\d+[kM]))");
  const auto either = [&](std::string_view label, std::string_view newer) {
    return std::max(bytes_in(log.value(label)), bytes_in(log.value(newer)));
  };
  memory.set_resident_bytes(bytes_in(log.value("Resident Set Size:")));
  memory.set_cgroup_limit_bytes(either("memory_limit_in_bytes:", "memory_limit:"));
  memory.set_cgroup_usage_bytes(either("memory_usage_in_bytes:", "memory_usage:"));
  memory.set_cgroup_peak_bytes(either("memory_max_usage_in_bytes:", "memory_max_usage:"));
  memory.set_host_total_bytes(bytes_in(first_group(physical, log.value("Memory:"))));
}

// The jar or the main class, as a live capture names its service.
std::string service_name(std::string_view command) {
  const size_t jar = command.find(".jar");
  const bool is_path = command.starts_with('/') || command.substr(0, 3).ends_with(":\\");
  const std::string_view program =
      command.substr(0, is_path && jar != kNowhere ? jar + 4 : command.find(' '));
  std::string_view name = file_name(program);
  if (name.ends_with(".jar") || name.ends_with(".war")) name.remove_suffix(4);
  return std::string(name);
}

}  // namespace

void read_system(const Log& log, v1::Report& report) {
  read_jvm(log, *report.mutable_jvm());
  read_host(log, *report.mutable_host());
  read_memory(log, *report.mutable_memory());
  report.set_service(service_name(report.jvm().command()));
  for (const std::string_view line : log.block("Environment Variables:")) {
    const size_t sign = line.find('=');
    if (sign == kNowhere) continue;
    const std::string name = valid_utf8(line.substr(0, sign));
    const std::string value = valid_utf8(line.substr(sign + 1));
    (*report.mutable_process()->mutable_environment())[name] = value;
    if (name == "HOSTNAME" && report.host().name().empty()) report.mutable_host()->set_name(value);
  }
}

}  // namespace epitaph::hs_err
