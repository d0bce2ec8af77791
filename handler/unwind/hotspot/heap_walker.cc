#include "handler/unwind/hotspot/heap_walker.h"

#include <algorithm>

namespace epitaph::hotspot {
namespace {

// Headers in a row that make an object certain.
constexpr int kWitnesses = 3;
// Data can look like any number of headers, and each new class that they name costs a read.
constexpr int kNewClassesPerSearch = 4;
constexpr uint64_t kLongestSearch = HeapReader::kBufferSize / 2;

}  // namespace

std::optional<Address> HeapWalker::find_object(const HeapSpan& span, AddressRange range) {
  int new_classes = 0;
  for (Address at = range.start; at < range.end; at += layout_.alignment) {
    const auto mark = reader_.at<uint64_t>(at);
    if ((mark & layout_.plain_mask) != 1 && (mark & layout_.marked_mask) != kForwarded) continue;
    if (!shapes_.knows(class_word(at, mark)) && ++new_classes > kNewClassesPerSearch) continue;
    if (objects_follow(span, at, kWitnesses)) return at;
  }
  return std::nullopt;
}

bool HeapWalker::objects_follow(const HeapSpan& span, Address start, int count) {
  for (; count > 0 && start < span.end; --count) {
    const Object object = object_at(span, start);
    if (!object.shape) return false;
    start += object.size;
  }
  return true;
}

HeapPiece HeapWalker::rare_piece(const HeapSpan& span, Address start, Address until,
                                 const Object& object) {
  if (span.humongous && start != span.start) return {start, span.end - start, HeapPiece::kUnused};
  const bool forwarded = (object.mark & kLockBits) == kForwarded;
  if (object.shape) {
    const bool copied = forwarded && was_copied(start, object);
    if (object.size < kCheckedSize || objects_follow(span, start + object.size, 1)) {
      return {start, object.size,
              copied ? HeapPiece::kUnused : HeapPiece::kFirstClass + object.shape->index};
    }
  }
  if (span.humongous) return {start, span.size(), HeapPiece::kUnknown};
  const Address end = std::min(until, start + kLongestSearch);
  const Address next = find_object(span, {start + layout_.alignment, end}).value_or(end);
  return {start, next - start, HeapPiece::kUnknown};
}

// A young collection leaves the address of the copy in the original, and both are in the heap. A
// full one marks objects in the same way, before there is any copy. No JVM exports which is under
// way, so the first such object answers for its neighbours.
bool HeapWalker::was_copied(Address start, const Object& object) {
  if (copies_exist_) return *copies_exist_;
  const Address copy(object.mark & ~(kWord - 1));
  // A compact header that still has its class has no whole address.
  if (layout_.compact_headers || !copy || copy == start) return false;
  struct {
    uint64_t mark;
    uint32_t klass;  // or its lower half
  } header{};
  reader_.read_aside(copy, std::as_writable_bytes(std::span(&header, 1)));
  copies_exist_ = (header.mark & kLockBits) != kForwarded &&
                  header.klass == reader_.at<uint32_t>(start + kWord);
  return *copies_exist_;
}

}  // namespace epitaph::hotspot
