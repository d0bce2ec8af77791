#include "tests/server_bench/fleet.h"

#include <fmt/core.h>

#include <array>
#include <cmath>

#include "epitaph/v1/report.pb.h"
#include "server/store/records.h"

namespace epitaph {
namespace {

constexpr int64_t kSpanUs = 90 * kDayUs;
constexpr std::array kJvms = {"21.0.3+9",  "21.0.4+7", "17.0.15+6",    "17.0.11+9",
                              "11.0.23+9", "25.0.1+8", "1.8.0_412-b08"};
constexpr std::array kSignals = {"SIGSEGV", "SIGSEGV", "SIGSEGV", "SIGABRT", "SIGBUS", "SIGILL"};
constexpr std::array kLibraries = {"rocksdb", "netty", "zstd", "arrow", "onnx", "lmdb", "grpc"};
constexpr std::array kWords = {"checkout", "ledger", "search", "gateway", "catalog", "billing"};

void add_module(v1::Report& report, const std::string& name, uint64_t build, uint64_t start) {
  v1::Module& module = *report.add_modules();
  module.set_path("/opt/app/lib/lib" + name + ".so");
  module.set_build_id(fmt::format("{0:016x}{1:016x}{2:08x}", build * 0x9e3779b97f4a7c15,
                                  build * 0xc2b2ae3d27d4eb4f, uint32_t(build * 0x85ebca6b)));
  module.set_start(start);
  module.set_end(start + 0x80000);
  module.set_load_bias(start);
}

void add_frame(v1::Report& report, v1::Stack& stack, bool native, const std::string& function,
               uint64_t address) {
  stack.add_frames(report.frames_size());
  v1::Frame& frame = *report.add_frames();
  frame.set_kind(native ? v1::Frame::NATIVE : v1::Frame::COMPILED);
  frame.set_function(function);
  frame.set_address(address);
  frame.set_line(address % 900 + 1);
  if (native) frame.set_module(0);
}

}  // namespace

Fleet::Fleet(int64_t reports) : reports_(reports), end_us_(now_us()) {}

unsigned Fleet::skewed(unsigned count) {
  return static_cast<unsigned>(std::pow(count + 1.0, any(1 << 20) / double(1 << 20))) - 1;
}

std::string Fleet::next(size_t bytes) {
  const unsigned bug = skewed(600);
  const unsigned way = skewed(20);
  const unsigned service = (bug + skewed(3)) % 24;
  const unsigned host = service * 125 + any(125);
  const int64_t late_us = any(100) == 0 ? any(86'400) * kSecondUs : any(60) * kSecondUs;
  const int64_t since_start_us = kSpanUs / reports_ * made_++;
  const int64_t week = std::max<int64_t>(since_start_us / kDayUs + service - any(3), 0) / 7;
  const char* library = kLibraries[bug % kLibraries.size()];
  const char* word = kWords[service % kWords.size()];
  const uint64_t base = 0x7f0000000000 + (uint64_t{any(1 << 24)} << 12);

  v1::Report report;
  report.set_format_version(1);
  report.set_id(fmt::format("{:016x}{:016x}", ids_(), ids_()));
  report.set_time_us(end_us_ - kSpanUs + since_start_us - late_us);
  report.set_kind(v1::Report::SIGNAL);
  report.set_source(v1::Report::LIVE);
  report.set_service(service < kWords.size() ? word : fmt::format("{}-{}", word, service));
  report.set_release(fmt::format("{}.{}.0", service % 5 + 1, week));
  report.mutable_signal()->set_name(kSignals[bug % kSignals.size()]);
  report.mutable_signal()->set_fault_address(any(64) * 8);
  report.mutable_process()->set_pid(static_cast<int>(any(1 << 22)));
  v1::Host& machine = *report.mutable_host();
  machine.set_name(fmt::format("{}-{}", host % 50 == 0 ? "canary" : "node", host));
  machine.set_os(host % 3 ? "Debian GNU/Linux 12" : "Ubuntu 24.04");
  machine.set_kernel(fmt::format("6.{}.0", host % 9));
  machine.set_arch(host % 4 ? "x86_64" : "aarch64");
  machine.set_cpu(host % 4 ? "AMD EPYC 7763" : "Neoverse-V1");
  report.mutable_jvm()->set_version(kJvms[bug % 7 == 1 && any(20) ? 0 : any(kJvms.size())]);
  report.mutable_jvm()->set_collector(service % 3 ? "G1" : "ZGC");
  const auto annotate = [&](const char* key, const std::string& value) {
    v1::Annotation& annotation = *report.add_annotations();
    annotation.set_key(key);
    annotation.set_value(value);
  };
  const unsigned tenant = skewed(200);
  annotate("tenant", tenant == 0 ? "acme" : fmt::format("tenant-{}", tenant));
  annotate("region", fmt::format("region-{}", host % 6));
  if (any(10) == 0) annotate("request", fmt::format("{:016x}", random_()));

  add_module(report, library, bug % kLibraries.size() + 1, base);
  report.mutable_modules(0)->set_symbols(v1::Module::SYMBOL_TABLE);
  for (int number = 0; number == 0 || report.ByteSizeLong() + 400 < bytes; ++number) {
    v1::Thread& thread = *report.add_threads();
    thread.set_tid(report.process().pid() + number);
    thread.set_name(fmt::format("worker-{}", any(64)));
    thread.set_crashed(number == 0);
    thread.set_stack(number);
    v1::Stack& stack = *report.add_stacks();
    stack.set_end(v1::Stack::COMPLETE);
    for (unsigned depth = 0; depth < (number == 0 ? 20 : 8); ++depth) {
      const unsigned name = number > 0  ? any(500)
                            : depth < 6 ? bug * 6 + depth
                                        : (way * 31 + bug % 13 + depth * 7) % 400;
      add_frame(
          report, stack, depth < 3,
          depth < 3
              ? fmt::format("{}::Table{}::step_{}(Slice const&)", library, name % 40, name)
              : fmt::format("com.acme.{}.Handler{}.handle", kWords[name % kWords.size()], name),
          base + name * 0x61 + any(64));
    }
    if (number > 0)
      add_module(report, fmt::format("system{}", number), number + 100, base + (number << 20));
  }
  return report.SerializeAsString();
}

}  // namespace epitaph
