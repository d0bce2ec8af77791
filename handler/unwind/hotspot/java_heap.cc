#include "handler/unwind/hotspot/java_heap.h"

#include <algorithm>
#include <bit>

#include "handler/unwind/hotspot/compressed_stream.h"
#include "handler/unwind/hotspot/java_text.h"

namespace epitaph::hotspot {
namespace {

constexpr Field kStringValue{"java/lang/String", "value"};
constexpr Field kStringCoder{"java/lang/String", "coder"};
constexpr uint32_t kMaxCharacters = 1024;
constexpr int kMaxClassDepth = 64;
constexpr uint32_t kMaxFields = 1024;
constexpr uint64_t kUsualObjectSize = 128;

bool flag(Peek peek, const VmTables& tables, std::string_view name) {
  return peek.at<uint8_t>(Address(tables[name])) != 0;
}

}  // namespace

JavaHeap::JavaHeap(Peek peek, const VmTables& tables, const Layout& layout, const Methods& methods)
    : peek_(peek),
      layout_(layout),
      methods_(methods),
      oops_{flag(peek, tables, "-XX:UseCompressedOops"), peek.pointer(layout.oop_base),
            peek.at<uint32_t>(layout.oop_shift)},
      classes_{
          layout.classes_always_compressed || flag(peek, tables, "-XX:UseCompressedClassPointers"),
          peek.pointer(layout.class_base), peek.at<uint32_t>(layout.class_shift)},
      compact_headers_(flag(peek, tables, "-XX:UseCompactObjectHeaders")),
      shenandoah_(flag(peek, tables, "-XX:UseShenandoahGC")) {
  if (flag(peek, tables, "-XX:UseZGC")) z_.emplace(peek, tables);
}

Address JavaHeap::follow(uint64_t reference) const {
  if (z_) return z_->resolve(reference);
  // Shenandoah leaves the new address in the header of an object that it has moved.
  constexpr uint64_t kForwarded = 3;
  const uint64_t header = shenandoah_ ? peek_.at<uint64_t>(Address(reference)) : 0;
  return Address((header & kForwarded) == kForwarded ? header & ~uint64_t{7} : reference);
}

Address JavaHeap::root(Address slot) const {
  return follow(peek_.at<uint64_t>(layout_.handles_are_indirect ? peek_.pointer(slot) : slot));
}

Address JavaHeap::on_stack(Address slot) const {
  const auto reference = peek_.at<uint64_t>(slot);
  return z_ ? z_->resolve_on_stack(reference) : follow(reference);
}

Address JavaHeap::class_of(Address object) const {
  if (compact_headers_) {
    return classes_.expand(peek_.at<uint64_t>(object) >> layout_.mark_class_shift % 64);
  }
  return classes_.on ? classes_.expand(peek_.at<uint32_t>(object + kWord))
                     : peek_.pointer(object + kWord);
}

Address JavaHeap::reference_at(Address slot) const {
  return follow(oops_.on ? oops_.expand(peek_.at<uint32_t>(slot)).value()
                         : peek_.at<uint64_t>(slot));
}

Address JavaHeap::reference(Address object, const Field& field) {
  return reference_at(slot(object, field).value_or(Address()));
}

std::optional<int32_t> JavaHeap::integer(Address object, const Field& field) {
  const auto at = slot(object, field);
  return at ? peek_.memory().read<int32_t>(*at) : std::nullopt;
}

std::optional<int64_t> JavaHeap::long_integer(Address object, const Field& field) {
  const auto at = slot(object, field);
  return at ? peek_.memory().read<int64_t>(*at) : std::nullopt;
}

Address JavaHeap::mirror(Address klass) const {
  const Address handle = klass + layout_.class_mirror;
  return follow(peek_.at<uint64_t>(layout_.mirror_is_handle ? peek_.pointer(handle) : handle));
}

std::optional<Address> JavaHeap::static_slot(Address klass, std::string_view name) const {
  const Address object = mirror(klass);
  const auto offset = object ? declared_offset(klass, name) : std::nullopt;
  return offset ? std::optional(object + *offset) : std::nullopt;
}

Address JavaHeap::static_reference(Address klass, std::string_view name) const {
  return reference_at(static_slot(klass, name).value_or(Address()));
}

Address JavaHeap::elements(Address array, uint64_t element_size) const {
  const uint64_t alignment = std::max(layout_.array_alignment, element_size);
  return array + ((length_offset() + 4 + alignment - 1) & -alignment);
}

Address JavaHeap::element(Address array, uint64_t index) const {
  return reference_at(elements(array, reference_size()) + index * reference_size());
}

uint64_t JavaHeap::instance_size(Address object) const {
  return peek_.at<uint32_t>(class_of(object) + layout_.class_layout) & ~7U;
}

void JavaHeap::prefetch(std::span<const Address> objects) const {
  std::vector<AddressRange> ranges;
  ranges.reserve(objects.size());
  for (const Address object : objects) {
    if (object) ranges.push_back({object, object + kUsualObjectSize});
  }
  peek_.memory().prefetch(ranges);
}

std::optional<std::string> JavaHeap::text(Address string) {
  // Up to JDK 8 a string is a char[]. Since then it is a byte[] of Latin-1 or of UTF-16.
  const Address array = reference(string, kStringValue);
  const auto coder = slot(string, kStringCoder);
  if (!array || methods_.class_name(class_of(array)) != (coder ? "[B" : "[C")) return std::nullopt;
  const bool wide = !coder || peek_.at<uint8_t>(*coder) != 0;
  const Address data = elements(array, 1);
  const uint32_t count = std::min(length(array) / (coder && wide ? 2 : 1), kMaxCharacters);

  std::u16string units(count, u'\0');
  std::basic_string<uint8_t> latin1(wide ? 0 : count, 0);
  if (!peek_.memory().read_bytes(data, wide ? std::as_writable_bytes(std::span(units))
                                            : std::as_writable_bytes(std::span(latin1)))) {
    return std::nullopt;
  }
  std::ranges::copy(latin1, units.begin());
  return to_utf8(units);
}

std::optional<Address> JavaHeap::slot(Address object, const Field& field) {
  const Address klass = object ? class_of(object) : Address();
  auto [known, added] = offsets_.try_emplace({klass, &field});
  if (added) known->second = find_offset(klass, field);
  if (!known->second) return std::nullopt;
  return object + *known->second;
}

std::optional<uint32_t> JavaHeap::find_offset(Address klass, const Field& field) const {
  for (int depth = 0; klass && depth < kMaxClassDepth; ++depth) {
    const std::string name = methods_.class_name(klass);
    if (name == field.holder) return declared_offset(klass, field.name);
    if (field.holder.ends_with('*') &&
        name.starts_with(field.holder.substr(0, field.holder.size() - 1))) {
      if (const auto offset = declared_offset(klass, field.name)) return offset;
    }
    klass = peek_.pointer(klass + layout_.class_super);
  }
  return std::nullopt;
}

std::optional<uint32_t> JavaHeap::declared_offset(Address klass, std::string_view name) const {
  constexpr uint64_t kArrayHeader = 4;
  const Address pool = peek_.pointer(klass + layout_.class_pool);
  if (layout_.class_field_stream == kAbsent) {
    // Six shorts a field: access, name, signature, initial value, and a tagged offset in two.
    Address entry = peek_.pointer(klass + layout_.class_fields) + kArrayHeader;
    for (auto left = peek_.at<uint16_t>(klass + layout_.class_field_count); left > 0; --left) {
      if (methods_.pool_symbol(pool, peek_.at<uint16_t>(entry + 2)) == name) {
        return peek_.at<uint32_t>(entry + 8) >> 2;
      }
      entry += 12;
    }
    return std::nullopt;
  }

  CompressedStream stream(peek_, peek_.pointer(klass + layout_.class_field_stream) + kArrayHeader,
                          layout_.stream_bias);
  const uint32_t declared = std::min(stream.number(), kMaxFields);
  // The fields that the VM adds come last, and have their names in a table of its own.
  const uint32_t injected = std::min(stream.number(), kMaxFields);
  for (uint32_t i = 0; i < declared + injected; ++i) {
    const uint32_t name_index = stream.number();
    stream.number();  // signature
    const uint32_t offset = stream.number();
    if (name == (i < declared
                     ? methods_.pool_symbol(pool, name_index)
                     : methods_.symbol(peek_.pointer(layout_.vm_symbols + name_index * kWord)))) {
      return offset;
    }
    stream.number();  // access
    // An initial value, a generic signature and a contention group each add a number.
    constexpr uint32_t kOptionalParts = 0b10101;
    for (int parts = std::popcount(stream.number() & kOptionalParts); parts > 0; --parts) {
      stream.number();
    }
  }
  return std::nullopt;
}

}  // namespace epitaph::hotspot
