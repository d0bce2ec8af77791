#pragma once

#include <optional>

#include "handler/unwind/hotspot/heap_shapes.h"
#include "handler/unwind/hotspot/heap_spans.h"

namespace epitaph::hotspot {

// A stretch of a span. Most are one object.
struct HeapPiece {
  // What a piece is, when it does not count for a class.
  enum : uint32_t {
    kUnknown,  // bytes that are no objects: damaged, half written, or of an unloaded class
    kUnused,   // padding, or an object that the collector has copied elsewhere
    kFirstClass,
  };

  Address start;
  uint64_t size;
  uint32_t what;  // one of the above, or kFirstClass and the index of a Shape

  Address end() const { return start + size; }
};

// Steps from object to object, in a heap that may be changing or damaged.
class HeapWalker {
 public:
  HeapWalker(const StoppedJvm& vm, const HeapLayout& layout)
      : layout_(layout), reader_(vm.peek.memory()), shapes_(vm, layout, reader_) {}

  // Visits each piece that starts from `from` and before `until`, but stops early when that has
  // cost `allowance`. Returns the end of the last.
  Address walk(const HeapSpan& span, Address from, Address until, uint64_t allowance, auto visit) {
    const uint64_t limit = cost() + allowance;
    copies_exist_.reset();
    while (from < until && cost() < limit) {
      const HeapPiece piece = piece_at(span, from, until);
      visit(piece);
      from = piece.end();
    }
    return from;
  }

  // The first object that starts in `range` and can be told from data, knowing nothing of what
  // comes before it.
  std::optional<Address> find_object(const HeapSpan& span, AddressRange range);

  // Says what will be walked or searched next.
  void expect(AddressRange range) { reader_.expect({range.start, range.end + kLookAhead}); }

  // All work so far, as HeapReader counts it.
  uint64_t cost() const { return reader_.cost(); }
  Address klass(uint32_t what) const { return shapes_[what - HeapPiece::kFirstClass].klass; }

 private:
  static constexpr uint64_t kLookAhead = 128;
  static constexpr uint64_t kLockBits = 3;
  static constexpr uint64_t kForwarded = 3;
  // A wrong size would give too much to one class from here on, so it needs a second witness.
  static constexpr uint64_t kCheckedSize = 1024;

  struct Object {
    uint64_t mark = 0;
    const Shape* shape = nullptr;  // null when there is none
    uint64_t size = 0;
  };

  uint64_t class_word(Address start, uint64_t mark) {
    if (layout_.compact_headers) return mark >> layout_.mark_class_shift;
    return layout_.narrow_classes ? reader_.at<uint32_t>(start + kWord)
                                  : reader_.at<uint64_t>(start + kWord);
  }

  Object object_at(const HeapSpan& span, Address start) {
    const auto mark = reader_.at<uint64_t>(start);
    const Shape* shape = shapes_.find(class_word(start, mark));
    if (!shape) return {};
    const uint64_t size = shape->kind == Shape::kInstance
                              ? shape->size
                              : varying_size(*shape, reader_.at<uint32_t>(start + shape->count_at));
    return size >= shape->size && size <= span.end - start ? Object{mark, shape, size} : Object{};
  }

  HeapPiece piece_at(const HeapSpan& span, Address start, Address until) {
    const Object object = object_at(span, start);
    if (object.shape && object.size < kCheckedSize && (object.mark & kLockBits) != kForwarded &&
        !span.humongous) [[likely]] {
      return {start, object.size, HeapPiece::kFirstClass + object.shape->index};
    }
    return rare_piece(span, start, until, object);
  }

  uint64_t varying_size(const Shape& shape, uint64_t count) const {
    if (shape.kind == Shape::kArray) {
      return layout_.aligned(shape.size + (count << shape.element_shift));
    }
    if (shape.kind == Shape::kMirror) return layout_.aligned(count * kWord);
    const uint64_t bits = layout_.narrow_references ? count * 2 : count;
    return layout_.aligned(shape.size + (count + (bits + 63) / 64) * kWord);
  }

  HeapPiece rare_piece(const HeapSpan& span, Address start, Address until, const Object& object);
  bool objects_follow(const HeapSpan& span, Address start, int count);
  bool was_copied(Address start, const Object& object);

  const HeapLayout& layout_;
  HeapReader reader_;
  HeapShapes shapes_;
  std::optional<bool> copies_exist_;  // of the forwarded objects in this walk
};

}  // namespace epitaph::hotspot
