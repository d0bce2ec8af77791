#include "handler/unwind/hotspot/heap_shapes.h"

namespace epitaph::hotspot {
namespace {

constexpr Field kChunkWords{"jdk/internal/vm/StackChunk", "size"};
constexpr size_t kMaxWords = 1 << 17;
constexpr int32_t kMaxInstanceSize = 1 << 24;

// The start of a Klass.
struct ClassBytes {
  std::array<std::byte, 256> bytes;

  template <typename T>
  T at(uint64_t offset) const {
    T value{};
    if (offset <= bytes.size() - sizeof value) std::memcpy(&value, &bytes[offset], sizeof value);
    return value;
  }
};

}  // namespace

const Shape* HeapShapes::look_up(uint64_t word) {
  if (const auto found = known_.find(word); found != known_.end()) return found->second;
  if (word == 0 || known_.size() >= kMaxWords) return nullptr;
  const auto shape = read(
      layout_.narrow_classes ? layout_.class_base + (word << layout_.class_shift) : Address(word));
  return known_[word] = shape ? &shapes_.emplace_back(*shape) : nullptr;
}

std::optional<Shape> HeapShapes::read(Address klass) {
  if (klass.value() % kWord != 0) return std::nullopt;
  ClassBytes data;
  reader_.read_aside(klass, data.bytes);
  // A class lists its ancestors, from Object down to itself, unless there are too many.
  const auto own_slot = data.at<uint32_t>(layout_.class_super_slot);
  if ((own_slot != layout_.class_super_cache && data.at<uint64_t>(own_slot) != klass.value()) ||
      !is_object_class(Address(data.at<uint64_t>(layout_.class_first_super)))) {
    return std::nullopt;
  }

  const auto helper = data.at<int32_t>(vm_.layout.class_layout);
  Shape shape{.klass = klass, .index = static_cast<uint32_t>(shapes_.size()), .size = 0};
  if (helper < 0) {
    // From the highest byte: a tag, the header's size, the element's type, and its size's log.
    shape.kind = Shape::kArray;
    shape.size = helper >> 16 & 0xff;
    shape.count_at = layout_.array_length;
    shape.element_shift = helper & 0xff;
    if (shape.element_shift > 3 || shape.size < shape.count_at + 4) return std::nullopt;
    return shape;
  }
  // The lowest bit says that the VM must allocate it, as it must all whose size varies.
  shape.size = helper & ~1;
  if (shape.size == 0 || shape.size > kMaxInstanceSize || shape.size % layout_.alignment != 0 ||
      (helper & 1 && !read_special(shape))) {
    return std::nullopt;
  }
  return shape;
}

bool HeapShapes::is_object_class(Address klass) {
  if (!object_class_ && klass && vm_.methods.class_name(klass) == "java/lang/Object") {
    object_class_ = klass;
  }
  return klass && klass == object_class_;
}

bool HeapShapes::read_special(Shape& shape) const {
  const std::string name = vm_.methods.class_name(shape.klass);
  if (name == "java/lang/Class") {
    shape.kind = Shape::kMirror;
    shape.count_at = layout_.mirror_words;
  } else if (name == kChunkWords.holder) {
    shape.kind = Shape::kStackChunk;
    shape.count_at = vm_.heap.find_offset(shape.klass, kChunkWords).value_or(0);
  }
  return shape.kind == Shape::kInstance || (shape.count_at > 0 && shape.count_at < shape.size);
}

}  // namespace epitaph::hotspot
