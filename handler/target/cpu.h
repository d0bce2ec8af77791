#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace epitaph {

enum class Cpu : uint8_t { kX86_64, kAarch64, kPpc64le, kPpc64 };

inline constexpr Cpu kCpus[] = {Cpu::kX86_64, Cpu::kAarch64, Cpu::kPpc64le, Cpu::kPpc64};

constexpr bool is_ppc64(Cpu cpu) { return cpu == Cpu::kPpc64le || cpu == Cpu::kPpc64; }

#if defined(__x86_64__)
inline constexpr Cpu kHostCpu = Cpu::kX86_64;
#elif defined(__aarch64__)
inline constexpr Cpu kHostCpu = Cpu::kAarch64;
#elif defined(__powerpc64__) && defined(__LITTLE_ENDIAN__)
inline constexpr Cpu kHostCpu = Cpu::kPpc64le;
#elif defined(__powerpc64__)
inline constexpr Cpu kHostCpu = Cpu::kPpc64;
#else
#error "Epitaph runs on x86-64, aarch64 and ppc64"
#endif

// A number from the memory of `cpu`, in the host's byte order.
template <std::integral T>
constexpr T to_host(Cpu cpu, T value) {
  if ((cpu == Cpu::kPpc64) == (kHostCpu == Cpu::kPpc64)) return value;
  auto bytes = std::bit_cast<std::array<std::byte, sizeof(T)>>(value);
  std::ranges::reverse(bytes);
  return std::bit_cast<T>(bytes);
}

// The number at `offset` in bytes that `cpu` wrote, or 0 when they end before it does.
template <std::integral T>
T number_at(Cpu cpu, std::span<const std::byte> bytes, size_t offset) {
  T value = 0;
  if (offset <= bytes.size() && sizeof value <= bytes.size() - offset) {
    std::memcpy(&value, bytes.data() + offset, sizeof value);
  }
  return to_host(cpu, value);
}

}  // namespace epitaph
