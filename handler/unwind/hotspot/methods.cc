#include "handler/unwind/hotspot/methods.h"

#include <algorithm>

#include "handler/unwind/hotspot/compressed_stream.h"
#include "handler/unwind/hotspot/java_text.h"

namespace epitaph::hotspot {
namespace {

constexpr uint16_t kAccessNative = 0x100;
constexpr int kMaxTableEntries = 1 << 16;

}  // namespace

std::string external_name(std::string name) {
  std::ranges::replace(name, '/', '.');
  if (const size_t suffix = name.rfind("+0x"); suffix != std::string::npos) name[suffix] = '/';
  return name;
}

const Method* Methods::find(Address method) {
  auto [entry, added] = known_.try_emplace(method);
  if (added) entry->second = read(method);
  return entry->second ? &*entry->second : nullptr;
}

std::optional<Method> Methods::read(Address method) const {
  if (!method || method.value() % kWord != 0) return std::nullopt;
  const Address constant = peek_.pointer(method + layout_.method_const);
  const Address pool = peek_.pointer(constant + layout_.const_pool);
  const Address klass = peek_.pointer(pool + layout_.pool_holder);
  // After a class is redefined its pool is another one, but that too points back at it.
  const Address current_pool = peek_.pointer(klass + layout_.class_pool);
  if (!klass || peek_.pointer(current_pool + layout_.pool_holder) != klass) return std::nullopt;

  Method found;
  const std::string holder = class_name(klass);
  const std::string name = pool_symbol(pool, peek_.at<uint16_t>(constant + layout_.const_name));
  found.signature = pool_symbol(pool, peek_.at<uint16_t>(constant + layout_.const_signature));
  if (holder.empty() || name.empty() || !found.signature.starts_with('(')) return std::nullopt;
  found.function = external_name(holder) + '.' + name;
  found.file =
      layout_.pool_source_file != kAbsent
          ? pool_symbol(pool, peek_.at<uint16_t>(pool + layout_.pool_source_file))
          : pool_symbol(current_pool, peek_.at<uint16_t>(klass + layout_.class_source_file));
  const Address code = constant + layout_.const_size;
  found.bytecodes = {code, code + peek_.at<uint16_t>(constant + layout_.const_code_size)};
  found.native = peek_.at<uint16_t>(method + layout_.method_access) & kAccessNative;
  found.hidden = peek_.at<uint16_t>((layout_.hidden.in_const_method ? constant : method) +
                                    layout_.hidden.offset) &
                 layout_.hidden.mask;
  found.has_lines = peek_.at<uint16_t>(constant + layout_.const_flags) & layout_.has_lines;
  return found;
}

uint32_t Methods::line(const Method& method, int32_t bci) const {
  if (!method.has_lines) return 0;
  // The table follows the bytecodes. It is not sorted: the answer is the first entry at `bci`, or
  // else the last of the closest ones before it.
  CompressedStream table(peek_, method.bytecodes.end, layout_.stream_bias);
  const auto wanted = static_cast<uint32_t>(bci);
  uint32_t start = 0;
  uint32_t line = 0;
  uint32_t best_start = 0;
  uint32_t best_line = 0;
  for (int i = 0; i < kMaxTableEntries; ++i) {
    const uint8_t deltas = table.byte();
    if (deltas == 0) break;
    start += deltas == 0xff ? table.signed_number() : deltas >> 3;
    line += deltas == 0xff ? table.signed_number() : deltas & 7;
    if (start == wanted) return line;
    if (start < wanted && start >= best_start) {
      best_start = start;
      best_line = line;
    }
  }
  return best_line;
}

Address Methods::declared(Address klass, std::string_view name) const {
  const Address array = peek_.pointer(klass + layout_.class_methods);
  const int count = std::min(peek_.at<int32_t>(array), kMaxTableEntries);
  for (int i = 1; i <= count; ++i) {
    const Address method = peek_.pointer(array + i * kWord);
    const Address constant = peek_.pointer(method + layout_.method_const);
    const Address pool = peek_.pointer(constant + layout_.const_pool);
    if (pool_symbol(pool, peek_.at<uint16_t>(constant + layout_.const_name)) == name) return method;
  }
  return {};
}

std::string Methods::class_name(Address klass) const {
  return symbol(peek_.pointer(klass + layout_.class_name));
}

std::string Methods::pool_symbol(Address pool, uint32_t index) const {
  if (index == 0 || index >= peek_.at<uint32_t>(pool + layout_.pool_length)) return {};
  // JDK 8 tags some entries in the lowest bit.
  return symbol(
      Address(peek_.at<uint64_t>(pool + layout_.pool_size + index * kWord) & ~uint64_t{1}));
}

std::string Methods::symbol(Address symbol) const {
  std::string text(peek_.at<uint16_t>(symbol + layout_.symbol_length), '\0');
  // Modified UTF-8 has no zero byte.
  if (!peek_.memory().read_bytes(symbol + layout_.symbol_body,
                                 std::as_writable_bytes(std::span(text))) ||
      text.find('\0') != std::string::npos) {
    return {};
  }
  return standard_utf8(std::move(text));
}

}  // namespace epitaph::hotspot
