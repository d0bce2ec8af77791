#include <dlfcn.h>
#include <fcntl.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <sys/mman.h>

#include <csignal>
#include <map>

#include "epitaph/v1/report.pb.h"
#include "handler/capture/capture.h"
#include "handler/capture/fault_site.h"
#include "handler/core/core_file.h"
#include "handler/core/core_input.h"
#include "handler/live/live_process.h"
#include "handler/spool/trim.h"
#include "handler/symbols/demangle.h"
#include "handler/symbols/elf_file.h"
#include "handler/symbols/function_symbols.h"
#include "handler/unwind/native/libdw_rules.h"
#include "handler/unwind/native/libunwind_rules.h"
#include "schema/base/files.h"
#include "schema/render/render.h"

namespace epitaph {
namespace {

using namespace std::chrono_literals;

class OwnProcess : public testing::Test {
 protected:
  std::unique_ptr<LiveProcess> process_ = *LiveProcess::open({.pid = getpid()});
  Modules modules_{*process_};
  const Module& libc_ = *modules_.find_named("libc.so.6");
};

auto comparable(const Rule& rule) {
  std::map<int, std::pair<int, int>> saved;
  for (const Rule::Saved& one : rule.saved) saved[one.number] = {one.source, one.offset};
  return std::tuple(rule.kind, rule.cfa_register, rule.cfa_offset, rule.unchanged, saved);
}

TEST_F(OwnProcess, LibunwindAndLibdwGiveTheSameRulesAllOverLibc) {
  if (kHostCpu != Cpu::kX86_64) GTEST_SKIP() << "libunwind is used on x86-64 alone";
  LibunwindRules libunwind(process_->memory());
  LibdwRules libdw(kHostCpu, modules_);
  const auto text = *modules_.file(libc_)->section(".text");
  int compared = 0;
  for (uint64_t offset = 0; offset < text.size; offset += 53) {
    const Address address(libc_.load_bias + text.address + offset);
    const Rule learnt = libunwind.find(libc_, address);
    if (learnt.kind == Rule::Kind::kComputed) continue;
    ASSERT_EQ(comparable(learnt), comparable(libdw.find(libc_, address))) << offset;
    compared += learnt.kind == Rule::Kind::kOffsets;
  }
  EXPECT_GT(compared, 10'000);
}

TEST_F(OwnProcess, ExportsAreWhereTheLoaderFindsThem) {
  void* libc = dlopen("libc.so.6", RTLD_NOW);
  for (const char* name : {"getpid", "qsort", "gnu_get_libc_version"}) {
    const Address expected(reinterpret_cast<uintptr_t>(dlsym(libc, name)));
    EXPECT_EQ(modules_.find_export(libc_, name), expected) << name;
    EXPECT_EQ(modules_.find_symbol(libc_, name), expected) << name;
  }
  EXPECT_FALSE(modules_.find_export(libc_, "getpi"));
  EXPECT_FALSE(modules_.find_symbol(libc_, "getpi"));
  dlclose(libc);
}

TEST_F(OwnProcess, AModuleCopiedFromMemoryHasItsFilesExports) {
  const auto copy = ElfFile::copy(kHostCpu, process_->memory(), libc_);
  ASSERT_TRUE(copy);
  const uint64_t address = modules_.find_export(libc_, "qsort")->value() - libc_.load_bias;
  EXPECT_EQ(find_functions(*copy, *copy, {&address, 1})[0].name, "qsort");
  EXPECT_TRUE(std::ranges::equal(copy->symbol_table().symbols,
                                 modules_.file(libc_)->section(".dynsym")->bytes));
}

TEST(FaultSite, TellsAStackOverflowFromOtherFaults) {
  constexpr uint64_t kPage = 64 << 10;
  auto* const area =
      static_cast<char*>(mmap(nullptr, 64 * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(area + 32 * kPage, 16 * kPage, PROT_READ | PROT_WRITE), 0);
  const Address bottom(reinterpret_cast<uintptr_t>(area) + 32 * kPage);
  const auto process = *LiveProcess::open({.pid = getpid()});
  const auto overflows = [&](Address fault, Address sp) {
    v1::Signal signal;
    add_fault_site(*process, {SIGSEGV, SEGV_ACCERR, fault}, Registers(kHostCpu, Address(), sp),
                   signal);
    return signal.stack_overflow();
  };
  EXPECT_TRUE(overflows(bottom - 8, bottom));
  EXPECT_TRUE(overflows(bottom - 20 * kPage, bottom - 20 * kPage));
  EXPECT_TRUE(overflows(bottom + 8, bottom + 16)) << "a guard page that has since been opened";
  EXPECT_FALSE(overflows(bottom - 8, bottom + 15 * kPage));
  EXPECT_FALSE(overflows(Address(8), bottom + 8));
  munmap(area, 64 * kPage);
}

TEST(FaultSite, GivesTheSizeOfAFileThatWasCutShort) {
  const UniqueFd file(memfd_create("ledger", 0));
  ASSERT_EQ(ftruncate(file.get(), 100), 0);
  void* area = mmap(nullptr, 1 << 20, PROT_READ, MAP_SHARED, file.get(), 0);
  const Address fault(reinterpret_cast<uintptr_t>(area) + (1 << 19));
  v1::Signal signal;
  add_fault_site(**LiveProcess::open({.pid = getpid()}), {SIGBUS, BUS_ADRERR, fault},
                 Registers(kHostCpu, Address(), Address()), signal);
  EXPECT_EQ(signal.fault_mapping().path(), "/memfd:ledger");
  EXPECT_EQ(signal.fault_mapping().permissions(), "r--s");
  EXPECT_EQ(signal.fault_mapping().file_size(), 100);
  munmap(area, 1 << 20);
}

std::string recorded_core(const std::string& cpu) {
  const std::string path = FIXTURES "/" + cpu + ".core.zst";
  const UniqueFd plain = *seekable_core(UniqueFd(open(path.c_str(), O_RDONLY)), path);
  return *read_all(plain.get(), 16 << 20);
}

std::optional<v1::Report> report_of(const std::string& core, Deadline::Clock::duration time = 60s,
                                    size_t threads = 1) {
  UniqueFd file(memfd_create("core", 0));
  if (!write_all(file.get(), core)) return std::nullopt;
  auto dump = read_core(std::move(file), "core");
  if (!dump) return std::nullopt;
  const Fault fault{.tid = dump->threads[0].tid, .signal = dump->signal, .dumped = true};
  while (dump->threads.size() < threads) {
    dump->threads.push_back(dump->threads.back());
    ++dump->threads.back().tid;
  }
  const auto target = *open_dump(*std::move(dump), {.sysroot = FIXTURES});
  v1::Report report;
  Capture capture(*target, fault, Deadline::after(time), report);
  capture.finish();
  symbolize(report, capture.symbols(Deadline::after(60s)));
  return report;
}

TEST(Demangling, KnowsBothOfRustsManglings) {
  EXPECT_EQ(demangled("_RNvCs15kBYyAo9fc_7mycrate7example"), "mycrate::example");
  EXPECT_EQ(demangled("_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE.llvm.42"),
            "core::ptr::drop_in_place<u8>");
  EXPECT_EQ(demangled("_ZN4shop4Cart5totalEv"), "shop::Cart::total()");
  EXPECT_EQ(demangled("_RubyInit"), "_RubyInit");
}

TEST(Demangling, CutsOffANameThatGrowsWithoutBound) {
  // Each tuple holds the one before it twice, by back-references.
  std::string name = "INvC1a1fTuuE";
  const auto base62 = [](size_t number) {
    constexpr std::string_view kDigits =
        "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    return fmt::format("B{}{}_", kDigits[(number - 1) / 62], kDigits[(number - 1) % 62]);
  };
  for (size_t last = name.find('T'), count = 0; count < 60; ++count) {
    const std::string twice = fmt::format("T{0}{0}E", base62(std::exchange(last, name.size())));
    name += twice;
  }
  const std::string plain = demangled("_R" + name + "E");
  EXPECT_TRUE(plain.starts_with("a::f::<((), ()), (((), ()), ((), ()))")) << plain.substr(0, 80);
  EXPECT_EQ(plain.size(), kMaxNameBytes);
}

TEST(Capture, PastItsSizeBudgetKeepsTheCrashedThreadAndSaysSo) {
  v1::Report report = *report_of(recorded_core("aarch64"), 60s, 3);
  limit_stacks(report, 1);
  EXPECT_TRUE(check_report(report));
  ASSERT_EQ(report.threads_size(), 3);
  EXPECT_TRUE(report.threads(0).crashed() && report.threads(0).has_stack());
  EXPECT_FALSE(report.threads(1).has_stack());
  EXPECT_EQ(report.missing().rbegin()->what(), "stacks of 2 threads");
}

TEST(Capture, PastItsDeadlineKeepsTheCrashedThreadAndSaysSo) {
  const v1::Report report = *report_of(recorded_core("aarch64"), 0s, 100);
  ASSERT_EQ(report.threads_size(), 100);
  EXPECT_EQ(report.stacks(0).end(), v1::Stack::COMPLETE);
  EXPECT_EQ(report.stacks(report.threads(99).stack()).end(), v1::Stack::TIME_LIMIT);
  EXPECT_EQ(report.missing().rbegin()->why(), "time ran out");
}

TEST(Core, DamageGivesAnErrorOrAValidReport) {
  for (const char* cpu : {"x86_64", "aarch64", "ppc64le", "ppc64"}) {
    const std::string whole = recorded_core(cpu);
    std::vector<size_t> used;
    for (size_t at = 0; at < whole.size(); ++at) {
      if (whole[at] != 0) used.push_back(at);
    }
    EXPECT_TRUE(rc::check([&](const std::vector<char>& values, bool cut) {
      std::string core = whole;
      for (const char value : values) core[*rc::gen::elementOf(used)] = value;
      if (cut) core.resize(*rc::gen::elementOf(used));
      const auto report = report_of(core);
      if (!report) return;
      RC_ASSERT(static_cast<bool>(check_report(*report)));
      RC_ASSERT(v1::Report().ParseFromString(report->SerializeAsString()));
    })) << cpu;
  }
}

}  // namespace
}  // namespace epitaph
