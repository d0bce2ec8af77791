#include "handler/capture/facts.h"

#include <fcntl.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include <chrono>

#include "epitaph/v1/report.pb.h"
#include "handler/arch/arch.h"
#include "schema/fields/missing.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

constexpr uint32_t kFormatVersion = 1;
constexpr size_t kMaxArgumentBytes = 256 << 10;

// The value on the first line that starts with `key`. Only the start of the file is read: the rest
// of /proc/cpuinfo would cost time for each CPU.
std::string setting(const char* path, std::string_view key) {
  const UniqueFd file(open(path, O_RDONLY | O_CLOEXEC));
  char start[1024];
  const ssize_t size = read(file.get(), start, sizeof start);
  for (std::string_view rest(start, std::max<ssize_t>(size, 0)); !rest.empty();) {
    const std::string_view line = take_line(rest);
    const size_t at = line.find(':');
    if (at == line.npos || trimmed(line.substr(0, at)) != key) continue;
    return valid_utf8(trimmed(line.substr(at + 1)));
  }
  return {};
}

std::string_view take_entry(std::string_view& list) {
  const std::string_view entry = list.substr(0, list.find('\0'));
  list.remove_prefix(std::min(entry.size() + 1, list.size()));
  return entry;
}

}  // namespace

void start_report(const std::string& id, v1::Report& report) {
  report.set_format_version(kFormatVersion);
  report.set_id(id);
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  report.set_time_us(std::chrono::duration_cast<std::chrono::microseconds>(now).count());
}

void add_host(v1::Report& report) {
  v1::Host& host = *report.mutable_host();
  if (utsname names{}; uname(&names) == 0) {
    host.set_name(valid_utf8(names.nodename));
    host.set_kernel(valid_utf8(names.release));
  }
  host.set_arch(arch_of(kHostCpu).name);
  host.set_cpu(setting("/proc/cpuinfo", kHostCpu == Cpu::kX86_64 ? "model name" : "cpu"));
  host.set_cpu_count(get_nprocs());
  if (struct sysinfo system{}; sysinfo(&system) == 0) {
    report.mutable_memory()->set_host_total_bytes(uint64_t{system.totalram} * system.mem_unit);
  }
}

void add_process(const ProcessFacts& facts, v1::Report& report) {
  v1::Process& process = *report.mutable_process();
  process.set_pid(facts.pid);
  process.set_executable(valid_utf8(facts.executable));
  if (facts.uid) process.set_uid(*facts.uid);
  process.set_start_time_us(facts.start_time_us);
  if (!facts.os.empty()) report.mutable_host()->set_os(valid_utf8(facts.os));

  process.clear_arguments();
  size_t bytes = 0;
  for (std::string_view rest = facts.arguments; !rest.empty();) {
    const std::string_view argument = take_entry(rest);
    bytes += argument.size() + 1;
    // Never a part of one: a secret that is cut short may no longer be recognised.
    if (bytes > kMaxArgumentBytes) {
      add_missing(report, "the last arguments", "the command line is longer than 256 KiB");
      break;
    }
    process.add_arguments(valid_utf8(argument));
  }
  auto& environment = *process.mutable_environment();
  for (std::string_view rest = facts.environment; !rest.empty();) {
    const std::string_view entry = take_entry(rest);
    const size_t equals = entry.find('=');
    if (equals == entry.npos) continue;
    environment[valid_utf8(entry.substr(0, equals))] = valid_utf8(entry.substr(equals + 1));
  }
}

void add_memory(const MemoryFacts& facts, v1::Report& report) {
  v1::MemoryUse& memory = *report.mutable_memory();
  memory.set_resident_bytes(facts.resident_bytes);
  memory.set_cgroup_usage_bytes(facts.cgroup_usage_bytes);
  memory.set_cgroup_peak_bytes(facts.cgroup_peak_bytes);
  memory.set_cgroup_limit_bytes(facts.cgroup_limit_bytes);
  memory.set_cgroup_oom_kills(facts.cgroup_oom_kills);
}

void add_signal(const SignalInfo& info, int32_t tid, v1::Signal& signal) {
  signal.set_number(info.number);
  signal.set_name(signal_name(info.number));
  if (info.code != SignalInfo::kUnknownCode) signal.set_code(info.code);
  signal.set_code_name(signal_code_name(info.number, info.code));
  signal.set_tid(tid);
  if (info.has_address()) signal.set_fault_address(info.address.value());
  if (info.was_sent()) {
    signal.set_sender_pid(info.sender_pid);
    signal.set_sender_uid(info.sender_uid);
  }
}

void add_registers(const Registers& registers, v1::Thread& thread) {
  const auto add = [&](const char* name, uint64_t value) {
    v1::Register& added = *thread.add_registers();
    added.set_name(name);
    added.set_value(value);
  };
  const Arch& arch = arch_of(registers.cpu());
  add(arch.pc_name, registers.pc().value());
  for (unsigned number = 0; number < arch.register_names.size(); ++number) {
    if (const auto value = registers.get(number)) add(arch.register_names[number], *value);
  }
}

}  // namespace epitaph
