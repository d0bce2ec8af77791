#include "handler/unwind/hotspot/heap_reader.h"

#include <algorithm>

namespace epitaph::hotspot {
namespace {

constexpr uint64_t kSmallestRead = 256;
// The distance over which it is cheaper to copy than to make another call.
constexpr uint64_t kNear = HeapReader::kFetchCost / 2;

}  // namespace

void HeapReader::expect(AddressRange range) {
  const uint64_t size = std::clamp(range.size(), kSmallestRead, kBufferSize);
  run_ = 0;
  if (!holds(range.start, size)) load(range.start, size);
}

// Small objects are read in ever larger pieces, and of a large one only the header.
void HeapReader::refill(Address address) {
  const bool near = address - start_ < size_ + kNear;
  run_ = near ? run_ + size_ : 0;
  load(address, near ? std::clamp(run_ / 2, kFetchCost, kBufferSize) : kSmallestRead);
}

void HeapReader::load(Address address, uint64_t size) {
  start_ = address;
  size_ = size;
  read_aside(address, std::span(buffer_).first(size));
}

void HeapReader::read_aside(Address address, std::span<std::byte> out) {
  Memory::Fetch fetch{address, out};
  memory_.fetch({&fetch, 1});
  std::ranges::fill(out.subspan(fetch.done), std::byte{0});
  cost_ += kFetchCost + out.size();
}

}  // namespace epitaph::hotspot
