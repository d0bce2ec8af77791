#include <fmt/core.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "handler/arch/arch.h"
#include "handler/arch/signal_info.h"
#include "handler/target/cached_memory.h"
#include "handler/target/mapping.h"

namespace epitaph {
namespace {

using namespace std::string_view_literals;

// Every third page is a hole, and each byte is a function of its address and of `runs`.
class PatternMemory final : public CachedMemory {
 public:
  static bool readable(uint64_t address) { return address / kPageSize % 3 != 2; }
  std::byte at(uint64_t address) const { return static_cast<std::byte>((address + runs) % 251); }

  int calls = 0;
  uint64_t runs = 0;

 private:
  void fetch(std::span<Fetch> fetches) override {
    ++calls;
    for (Fetch& one : fetches) {
      for (; one.done < one.out.size() && readable(one.address.value() + one.done); ++one.done) {
        one.out[one.done] = at(one.address.value() + one.done);
      }
    }
  }
};

// Holds `code` so that it ends at kEnd.
class CodeMemory final : public Memory {
 public:
  static constexpr Address kEnd{0x1000};

  explicit CodeMemory(std::string_view code) : bytes_(std::string(16, '\x90') += code) {}

  size_t read_some(Address address, std::span<std::byte> out) override {
    const uint64_t left = kEnd - address;
    if (left > bytes_.size()) return 0;
    const size_t count = std::min(out.size(), left);
    std::memcpy(out.data(), &bytes_[bytes_.size() - left], count);
    return count;
  }

 private:
  std::string bytes_;
};

AddressRange any_range() {
  const Address start(*rc::gen::resize(100, rc::gen::inRange(0, 60'000)));
  return {start, start + *rc::gen::resize(100, rc::gen::inRange(1, 9'000))};
}

TEST(CachedMemory, ReadsAsTheTargetWouldWhateverWasFetchedBefore) {
  EXPECT_TRUE(rc::check([] {
    PatternMemory memory;
    for (int step = 0; step < 12; ++step) {
      const AddressRange ranges[] = {any_range(), any_range()};
      const int action = *rc::gen::element(0, 1, 2, 3);
      if (action == 0) memory.prefetch(ranges);
      if (action == 1) memory.load_stacks(ranges);
      if (action == 2) ++memory.runs;
      if (action == 2) memory.forget();

      const AddressRange wanted = any_range();
      std::vector<std::byte> expected;
      for (uint64_t at = wanted.start.value(); at < wanted.end.value(); ++at) {
        if (PatternMemory::readable(at)) expected.push_back(memory.at(at));
      }
      std::vector<std::byte> bytes(wanted.size());
      const bool whole = expected.size() == bytes.size();
      RC_ASSERT(memory.read_bytes(wanted.start, bytes) == whole);
      RC_ASSERT(!whole || std::ranges::equal(bytes, expected));
    }
  }));
}

TEST(CachedMemory, FetchesManyStacksInOneCall) {
  PatternMemory memory;
  std::vector<AddressRange> stacks;
  for (uint64_t page = 0; page < 300; page += 3) {
    stacks.push_back({Address(page * 4096 + 100), Address(page * 4096 + 6000)});
  }
  memory.load_stacks(stacks);
  for (const AddressRange& stack : stacks) EXPECT_TRUE(memory.read<uint64_t>(stack.end - 8));
  EXPECT_EQ(memory.calls, 1);
}

TEST(Mappings, ParsesWhatTheKernelPrints) {
  const auto mappings = parse_mappings(
      "1000-3000 r-xp 00002000 fe:01 77      /opt/my app/lib (1).so (deleted)\n"
      "3000-4000 rw-s 00000000 00:00 0 \n"
      "not a mapping\n"
      "ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0    [vsyscall]");
  ASSERT_EQ(mappings.size(), 3);
  EXPECT_EQ(mappings[0].path, "/opt/my app/lib (1).so");
  EXPECT_TRUE(mappings[0].deleted && mappings[0].executable && !mappings[0].writable);
  EXPECT_EQ(mappings[0].offset, 0x2000);
  EXPECT_EQ(mappings[0].inode, 77);
  EXPECT_TRUE(mappings[1].shared && mappings[1].path.empty());
  EXPECT_FALSE(mappings[2].is_file());
  EXPECT_EQ(mapping_at(mappings, Address(0x2fff)), mappings.data());
  EXPECT_EQ(mapping_at(mappings, Address(0x4000)), nullptr);
}

TEST(Mappings, AreSortedAndApartWhateverTheText) {
  EXPECT_TRUE(rc::check([](const std::vector<std::tuple<uint8_t, uint8_t, std::string>>& lines) {
    std::string text;
    for (const auto& [start, end, rest] : lines) {
      text += fmt::format("{:x}-{:x} r--p 0 0:0 0 {}\n", start, end, rest);
    }
    Address last;
    for (const Mapping& mapping : parse_mappings(text)) {
      RC_ASSERT(last.value() <= mapping.range.start.value());
      RC_ASSERT(mapping.range.start.value() < mapping.range.end.value());
      last = mapping.range.end;
    }
  }));
}

TEST(Arch, KnowsEachFormOfAnX86Call) {
  const auto is_call = [](std::string_view code) {
    CodeMemory memory(code);
    return follows_call(Cpu::kX86_64, memory, CodeMemory::kEnd);
  };
  for (const auto code : {"\xe8\1\2\3\4"sv, "\xff\xd0"sv, "\x41\xff\xd4"sv, "\xff\x10"sv,
                          "\xff\x50\x08"sv, "\xff\x14\x24"sv, "\xff\x54\x24\x08"sv,
                          "\xff\x15\1\2\3\4"sv, "\xff\x90\1\2\3\4"sv, "\xff\x14\xc5\1\2\3\4"sv}) {
    EXPECT_TRUE(is_call(code)) << testing::PrintToString(code);
  }
  for (const auto code : {"\xe9\1\2\3\4"sv, "\xff\xe0"sv, "\xff\xd0\x90"sv, "\xc3"sv}) {
    EXPECT_FALSE(is_call(code)) << testing::PrintToString(code);
  }
}

TEST(Arch, KnowsTheKernelsTrampolinesAtEachInstruction) {
  const auto offset_at = [](Cpu cpu, std::string_view code, size_t position) {
    CodeMemory memory(code);
    const Trampoline* found = trampoline_at(cpu, memory, CodeMemory::kEnd - code.size() + position);
    return found ? static_cast<int>(found->context_offset) : -1;
  };
  constexpr auto kX86 = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"sv;
  EXPECT_EQ(offset_at(Cpu::kX86_64, kX86, 0), 0);
  EXPECT_EQ(offset_at(Cpu::kX86_64, kX86, 7), 0);
  EXPECT_EQ(offset_at(Cpu::kX86_64, "\x48\xc7\xc0\x0e\0\0\0\x0f\x05"sv, 7), -1);
  constexpr auto kPpc = "\x38\x21\0\x80\x38\0\0\xac\x44\0\0\x02"sv;
  EXPECT_EQ(offset_at(Cpu::kPpc64, kPpc, 0), 128);
  EXPECT_EQ(offset_at(Cpu::kPpc64, kPpc, 4), 0);
  EXPECT_EQ(offset_at(Cpu::kPpc64le, kPpc, 0), -1);
}

TEST(SignalInfo, AgreesWithTheCLibrarysLayout) {
  siginfo_t raw{};
  raw.si_signo = SIGBUS;
  raw.si_code = BUS_ADRERR;
  raw.si_addr = &raw;
  const auto decode = [&] {
    return SignalInfo::decode(kHostCpu, std::as_bytes(std::span(&raw, 1)));
  };
  EXPECT_TRUE(decode().has_address());
  EXPECT_EQ(decode().address.value(), reinterpret_cast<uintptr_t>(&raw));
  EXPECT_STREQ(signal_code_name(decode().number, decode().code), "BUS_ADRERR");

  raw.si_code = SI_USER;
  raw.si_pid = 12;
  raw.si_uid = 34;
  EXPECT_TRUE(decode().was_sent() && !decode().has_address());
  EXPECT_EQ(decode().sender_pid, 12);
  EXPECT_EQ(decode().sender_uid, 34);
}

}  // namespace
}  // namespace epitaph
