#pragma once

#include <array>
#include <deque>
#include <unordered_map>

#include "handler/unwind/hotspot/heap_layout.h"
#include "handler/unwind/hotspot/heap_reader.h"

namespace epitaph::hotspot {

// How large the objects of one class are.
struct Shape {
  enum Kind : uint8_t {
    kInstance,    // `size` bytes
    kArray,       // `size` bytes and a count of elements
    kMirror,      // a java.lang.Class, which holds static fields: a count of words
    kStackChunk,  // `size` bytes, a count of words, and a bit for each place of a reference
  };

  Address klass;
  uint32_t index;  // from 0, in the order in which they were found
  uint32_t size;
  uint32_t count_at = 0;  // in the object
  Kind kind = kInstance;
  uint8_t element_shift = 0;
};

// The classes that object headers name. Each is read and checked once, when it is first met.
class HeapShapes {
 public:
  HeapShapes(const StoppedJvm& vm, const HeapLayout& layout, HeapReader& reader)
      : vm_(vm), layout_(layout), reader_(reader) {}

  // `word` is the part of a header that names the class. Null when it names none.
  const Shape* find(uint64_t word) {
    Entry& entry = recent_[word * 0x9e3779b97f4a7c15 >> (64 - kRecentBits)];
    if (entry.word != word) [[unlikely]] {
      entry = {word, look_up(word)};
    }
    return entry.shape;
  }

  // Whether find() would answer without reading the target.
  bool knows(uint64_t word) const { return word == 0 || known_.contains(word); }

  const Shape& operator[](uint32_t index) const { return shapes_[index]; }

 private:
  static constexpr int kRecentBits = 11;
  struct Entry {
    uint64_t word = 0;
    const Shape* shape = nullptr;
  };

  const Shape* look_up(uint64_t word);
  std::optional<Shape> read(Address klass);
  bool is_object_class(Address klass);
  bool read_special(Shape& shape) const;

  const StoppedJvm& vm_;
  const HeapLayout& layout_;
  HeapReader& reader_;
  Address object_class_;
  std::deque<Shape> shapes_;
  std::unordered_map<uint64_t, const Shape*> known_;
  std::array<Entry, 1 << kRecentBits> recent_;
};

}  // namespace epitaph::hotspot
