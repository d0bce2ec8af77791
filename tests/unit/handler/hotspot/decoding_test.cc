#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>

#include "handler/unwind/hotspot/compressed_stream.h"
#include "handler/unwind/hotspot/decoder.h"
#include "handler/unwind/hotspot/java_text.h"
#include "handler/unwind/hotspot/machine.h"
#include "handler/unwind/hotspot/vm_tables.h"

namespace epitaph::hotspot {
namespace {

constexpr Address kStart(0x10000);
using Bytes = std::vector<uint8_t>;

class BytesAt : public Memory {
 public:
  explicit BytesAt(Bytes bytes) : bytes_(std::move(bytes)) {}

  size_t read_some(Address address, std::span<std::byte> out) override {
    if (address - kStart >= bytes_.size()) return 0;
    out[0] = std::byte{bytes_[address - kStart]};
    return 1;
  }

 private:
  Bytes bytes_;
};

// UNSIGNED5 as the Pack200 specification defines it, with H = 64.
void append_number(uint32_t value, uint8_t bias, Bytes& bytes) {
  const uint32_t low_codes = 192 - bias;
  for (int i = 0; i < 4 && value >= low_codes; ++i) {
    value -= low_codes;
    bytes.push_back(192 + value % 64);
    value /= 64;
  }
  bytes.push_back(value + bias);
}

RC_GTEST_PROP(CompressedStream, ReadsWhatWasWritten,
              (const std::vector<uint32_t>& numbers, bool biased)) {
  Bytes bytes;
  for (const uint32_t number : numbers) append_number(number, biased, bytes);
  BytesAt memory(bytes);
  CompressedStream stream(Peek(memory), kStart, biased);
  for (const uint32_t number : numbers) RC_ASSERT(stream.number() == number);
  RC_ASSERT(stream.number() == 0U);
}

TEST(CompressedStream, SignedNumbersAlternate) {
  BytesAt memory({0, 1, 2, 3, 0xc8, 0x00});
  CompressedStream stream(Peek(memory), kStart, 0);
  for (const int32_t expected : {0, -1, 1, -2, 100}) {
    EXPECT_EQ(static_cast<int32_t>(stream.signed_number()), expected);
  }
}

RC_GTEST_PROP(JavaText, JoinsSurrogatesAndLeavesTheRest, (const std::string& anything)) {
  const uint32_t letter = *rc::gen::inRange(0x10000, 0x110000);
  const auto byte = [](uint32_t prefix, uint32_t bits) { return char(prefix | (bits & 0x3f)); };
  std::string modified;
  for (const uint32_t unit : {0xd7c0 + (letter >> 10), 0xdc00 + (letter & 0x3ff)}) {
    modified += {'\xed', byte(0x80, unit >> 6), byte(0x80, unit)};
  }
  const std::string standard{byte(0xf0, letter >> 18), byte(0x80, letter >> 12),
                             byte(0x80, letter >> 6), byte(0x80, letter)};
  RC_ASSERT(standard_utf8(anything + modified + modified) == anything + standard + standard);
  RC_ASSERT(standard_utf8(modified.substr(0, 5)) == modified.substr(0, 5));
}

TEST(VmTables, ASumOfAbsentOffsetsLeadsNowhere) {
  BytesAt memory(Bytes(16, 1));
  const VmTables none;
  Address field = kStart;
  for (int parts = 1; parts <= 4; ++parts) {
    field += none["ZForwarding::_virtual"];
    EXPECT_EQ(Peek(memory).at<uint8_t>(field), 0) << parts;
  }
}

enum X86Register : uint8_t { kRdx = 1, kRbp = 6, kRsp = 7 };

Machine::Value register_after(Bytes code, unsigned number) {
  const Address end = kStart + code.size();
  code.resize(code.size() + 16);
  BytesAt memory(code);
  FutureMemory future(memory);
  Decoder decoder(Cpu::kX86_64, memory);
  Registers start(Cpu::kX86_64, kStart, Address(0x7008));
  start.set(kRbp, 0x1234);
  start.set(kRdx, 5);
  Machine machine(start, future);
  while (machine.registers.pc() < end) machine.run(*decoder.at(machine.registers.pc()));
  return machine.registers.get(number);
}

TEST(X86Machine, FollowsAFrameThatIsBuiltAndLeft) {
  // push rbp; mov rbp, rsp; and rsp, -64; leave
  const Bytes code = {0x55, 0x48, 0x89, 0xe5, 0x48, 0x83, 0xe4, 0xc0, 0xc9};
  EXPECT_EQ(register_after(code, kRsp), 0x7008);
  EXPECT_EQ(register_after(code, kRbp), 0x1234);
}

TEST(X86Machine, PopsIntoTheStackPointer) {
  // push rsp; pop rsp
  EXPECT_EQ(register_after({0x54, 0x5c}, kRsp), 0x7008);
}

TEST(X86Machine, ForgetsWhatItDoesNotFollow) {
  EXPECT_EQ(register_after({0xff, 0xc2}, kRdx), std::nullopt);        // inc edx
  EXPECT_EQ(register_after({0x48, 0xf7, 0xe1}, kRdx), std::nullopt);  // mul rcx
  EXPECT_EQ(register_after({0xff, 0xd0}, kRdx), std::nullopt);        // call rax
  EXPECT_EQ(register_after({0x48, 0x85, 0xd2}, kRdx), 5);             // test rdx, rdx
}

TEST(X86Machine, FollowsTheStackPointerPastMaskedVectorCode) {
  const Bytes code = {
      0x48, 0x83, 0xec, 0x40,                          // sub rsp, 64
      0xc4, 0xe1, 0xfb, 0x92, 0xd2,                    // kmovq k2, rdx
      0x62, 0xf1, 0x7f, 0x4a, 0x7f, 0x44, 0x24, 0x01,  // vmovdqu8 [rsp + 64]{k2}, zmm0
      0x62, 0xf3, 0xf5, 0x48, 0x25, 0xc2, 0x96,        // vpternlogq zmm0, zmm1, zmm2, 0x96
      0xc4, 0xe1, 0xf8, 0x98, 0xd2,                    // kortestq k2, k2
  };
  EXPECT_EQ(register_after(code, kRsp), 0x7008 - 64);
  EXPECT_EQ(register_after(code, kRdx), 5);
  EXPECT_EQ(register_after({0xc4, 0xe1, 0xfb, 0x93, 0xd2}, kRdx), std::nullopt);  // kmovq rdx, k2
}

TEST(X86Machine, PassesVectorInstructionsThatAreNewerThanZydis) {
  // {vex} vpmadd52luq ymm0, ymm1, [rsp + 8]; vsha512msg1 ymm0, xmm1; push rdx
  const Bytes code = {0xc4, 0xe2, 0xf5, 0xb4, 0x44, 0x24, 0x08, 0xc4, 0xe2, 0x7f, 0xcc, 0xc1, 0x52};
  EXPECT_EQ(register_after(code, kRsp), 0x7000);
}

}  // namespace
}  // namespace epitaph::hotspot
