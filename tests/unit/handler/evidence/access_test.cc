#include "handler/evidence/access.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "tests/support/report_text.h"

namespace epitaph {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kMaps =
    "7f0000000000-7f0000010000 rw-p 00000000 00:00 0\n"
    "7f0000020000-7f0000030000 r--s 00001000 08:01 6 /data/index\n";

v1::Report faulted(Cpu cpu, std::string_view code, const std::string& signal,
                   const std::vector<std::pair<std::string, uint64_t>>& registers) {
  v1::Report report = report_from("signal { name: 'SIGSEGV' " + signal + " } threads {}");
  for (const auto& [name, value] : registers) {
    v1::Register& added = *report.mutable_threads(0)->add_registers();
    added.set_name(name);
    added.set_value(value);
  }
  const std::vector<Mapping> mappings = parse_mappings(kMaps);
  add_access({cpu, Address(0x400000), code}, AddressMap(report, mappings, {}), report);
  return report;
}

TEST(Access, NamesTheRegistersOnEveryCpu) {
  struct Case {
    Cpu cpu;
    std::string_view code;
    const char* base;
    const char* index;
    uint64_t address;
    v1::Access::Kind kind;
  };
  constexpr auto kRead = v1::Access::READ;
  constexpr auto kWrite = v1::Access::WRITE;
  for (const Case& each : std::initializer_list<Case>{
           {Cpu::kX86_64, "\x8b\x44\x8f\x08", "rdi", "rcx", 0x1014, kRead},    // mov 8(%rdi,%rcx,4)
           {Cpu::kX86_64, "\x0f\x11\x07", "rdi", "", 0x1000, kWrite},          // movups to (%rdi)
           {Cpu::kX86_64, "\x85\x07", "rdi", "", 0x1000, kRead},               // test
           {Cpu::kX86_64, "\xff\x57\x10", "rdi", "", 0x1010, kRead},           // call *16(%rdi)
           {Cpu::kAarch64, "\x20\x04\x40\xf9", "x1", "", 0x1008, kRead},       // ldr x0, [x1, 8]
           {Cpu::kAarch64, "\x20\x78\x22\xf8", "x1", "x2", 0x1018, kWrite},    // str, x2, lsl 3
           {Cpu::kAarch64, "\xa0\x03\x40\xf9", "x29", "", 0x1000, kRead},      // ldr x0, [x29]
           {Cpu::kPpc64le, "\x68\x00\x29\xe9"sv, "r9", "", 0x1068, kRead},     // ld r9, 104(r9)
           {Cpu::kPpc64, "\x7f\x69\xe1\x2a", "r9", "r28", 0x1003, kWrite}}) {  // stdx r27, r9, r28
    const v1::Signal signal =
        faulted(each.cpu, each.code, fmt::format("fault_address: {}", each.address),
                {{each.base, 0x1000}, {each.index, 3}})
            .signal();
    EXPECT_EQ(signal.access().base_register(), each.base) << signal.instruction();
    EXPECT_EQ(signal.access().index_register(), each.index) << signal.instruction();
    EXPECT_EQ(signal.access().kind(), each.kind) << signal.instruction();
  }
}

TEST(Access, TakesTheOperandThatFaulted) {
  const auto copy = [](const char* signal) {
    return faulted(Cpu::kX86_64, "\xf3\xa4", signal, {{"rsi", 0x10}, {"rdi", 0x7f0000020008}})
        .signal()
        .access();
  };
  EXPECT_EQ(copy("fault_address: 0x10").base_register(), "rsi");
  const v1::Access write = copy("fault_address: 0x7f0000020008");
  EXPECT_EQ(write.kind(), v1::Access::WRITE);
  EXPECT_EQ(write.pointee().path(), "/data/index");
  EXPECT_EQ(write.pointee().offset(), 0x1008);
  EXPECT_EQ(copy("fault_address: 0x5000").base_register(), "");
}

TEST(Access, ANeighbourOfAMappingIsNeitherAFlippedBitNorAnOverrun) {
  const auto read_at = [](uint64_t address) {
    return faulted(Cpu::kX86_64, "\x8b\x07",
                   fmt::format("code_name: 'SEGV_MAPERR' fault_address: {}", address),
                   {{"rdi", address}})
        .signal()
        .access();
  };
  EXPECT_FALSE(read_at(0x7f0000010010).has_flipped_bit());
  EXPECT_FALSE(read_at(0x7f0000010010).has_preceding());
  EXPECT_FALSE(read_at(0x7f0100000010).has_flipped_bit());
  EXPECT_EQ(read_at(0x6f0000000010).flipped_bit(), 44);
}

RC_GTEST_PROP(Access, NeverContradictsTheKernel, (const std::string& code, uint64_t value)) {
  const Cpu cpu = *rc::gen::elementOf(std::vector(std::begin(kCpus), std::end(kCpus)));
  const auto report = faulted(cpu, code, "fault_address: 0x1234",
                              {{"rax", value}, {"rdi", value}, {"x0", value}, {"r3", value}});
  RC_ASSERT(report.signal().access().address() == 0x1234U);
}

}  // namespace
}  // namespace epitaph
