#include "handler/unwind/hotspot/code_cache.h"

#include <algorithm>

namespace epitaph::hotspot {
namespace {

constexpr int kMaxHeaps = 8;
constexpr int kMaxSegmentHops = 1 << 16;
constexpr uint8_t kFreeSegment = 0xff;

Blob::Kind kind_of(const std::string& name) {
  if (name == "nmethod" || name == "native nmethod") return Blob::Kind::kNmethod;
  if (name == "Interpreter") return Blob::Kind::kInterpreter;
  if (name == "DeoptimizationBlob" || name == "UncommonTrapBlob")
    return Blob::Kind::kDeoptimization;
  if (name.starts_with("StubRoutines (continuation")) return Blob::Kind::kContinuation;
  return Blob::Kind::kStub;
}

const char* compiler_of(uint8_t level) { return level == 0 ? "" : level < 4 ? "c1" : "c2"; }

}  // namespace

CodeCache::CodeCache(Peek peek, const Layout& layout) : peek_(peek), layout_(layout) {
  add_heap(peek.pointer(layout.code_heap));
  const Address list = peek.pointer(layout.code_heaps);
  const Address data = peek.pointer(list + layout.growable_data);
  const int count = std::min(peek.at<int32_t>(list + layout.growable_length), kMaxHeaps);
  for (int i = 0; i < count; ++i) add_heap(peek.pointer(data + i * kWord));
}

void CodeCache::add_heap(Address heap) {
  if (!heap) return;
  const Address memory = heap + layout_.heap_memory;
  heaps_.push_back({
      .memory = {peek_.pointer(memory + layout_.space_low),
                 peek_.pointer(memory + layout_.space_high)},
      .segment_map = peek_.pointer(heap + layout_.heap_segment_map + layout_.space_low),
      .segment_shift = peek_.at<uint32_t>(heap + layout_.heap_segment_shift) % 32,
  });
}

std::vector<AddressRange> CodeCache::ranges() const {
  std::vector<AddressRange> all;
  all.reserve(heaps_.size());
  for (const Heap& heap : heaps_) all.push_back(heap.memory);
  return all;
}

const CodeCache::Heap* CodeCache::heap_of(Address pc) const {
  for (const Heap& heap : heaps_) {
    if (heap.memory.contains(pc)) return &heap;
  }
  return nullptr;
}

const Blob* CodeCache::find(Address pc) {
  if (const auto known = blobs_.upper_bound(pc);
      known != blobs_.end() && known->second.code.contains(pc)) {
    return &known->second;
  }
  const Heap* heap = heap_of(pc);
  const Address start = heap ? blob_start(*heap, pc) : Address();
  if (!start) return nullptr;
  Blob blob = read_blob(start);
  if (!blob.code.contains(pc) || blob.name.empty()) return nullptr;
  return &blobs_.try_emplace(blob.code.end, std::move(blob)).first->second;
}

// Each byte of the segment map says how many segments to go back towards the start of the block.
Address CodeCache::blob_start(const Heap& heap, Address pc) const {
  uint64_t segment = (pc - heap.memory.start) >> heap.segment_shift;
  for (int hop = 0; hop < kMaxSegmentHops; ++hop) {
    const uint8_t back =
        peek_.memory().read<uint8_t>(heap.segment_map + segment).value_or(kFreeSegment);
    if (back == kFreeSegment || back > segment) break;
    if (back == 0) {
      const Address block = heap.memory.start + (segment << heap.segment_shift);
      return peek_.at<uint8_t>(block + layout_.block_used) ? block + layout_.block_size : Address();
    }
    segment -= back;
  }
  return {};
}

Address CodeCache::part(Address blob, Layout::Part part, Address base) const {
  switch (part.form) {
    case Layout::Part::kPointer:
      return peek_.pointer(blob + part.field);
    case Layout::Part::kOffset:
      return base + peek_.at<int32_t>(blob + part.field);
    case Layout::Part::kShortOffset:
      break;
  }
  return base + peek_.at<uint16_t>(blob + part.field);
}

Blob CodeCache::read_blob(Address start) const {
  Blob blob;
  blob.name = peek_.text(start + layout_.blob_name);
  blob.kind = kind_of(blob.name);
  blob.code = {code_of(start), start + peek_.at<int32_t>(start + layout_.blob_data)};
  blob.frame_size = std::max(peek_.at<int32_t>(start + layout_.blob_frame_words), 0) * kWord;
  if (blob.kind == Blob::Kind::kNmethod) blob.nmethod = read_nmethod(start, blob);
  return blob;
}

Nmethod CodeCache::read_nmethod(Address start, const Blob& blob) const {
  const auto offset = [&](uint64_t field) { return peek_.at<int32_t>(start + field); };
  const bool split = layout_.nmethod_immutable != kAbsent;
  const Address tables = split ? peek_.pointer(start + layout_.nmethod_immutable) : start;

  Nmethod nmethod;
  nmethod.method = peek_.pointer(start + layout_.nmethod_method);
  nmethod.compiler = compiler_of(peek_.at<uint8_t>(start + layout_.nmethod_level));
  nmethod.entry = part(start, layout_.entry, blob.code.start);
  nmethod.verified_entry = part(start, layout_.verified_entry, blob.code.start);
  if (offset(layout_.nmethod_entry_bci) >= 0) {
    nmethod.osr_entry = peek_.pointer(start + layout_.nmethod_osr_entry);
  }
  nmethod.stubs = start + offset(layout_.nmethod_stubs);
  if (nmethod.stubs <= blob.code.start) nmethod.stubs = blob.code.end;
  if (blob.name != "nmethod") return nmethod;

  nmethod.deopt_handlers[0] = part(start, layout_.deopt_handler, start);
  nmethod.deopt_handlers[1] = part(start, layout_.deopt_handle_handler, start);
  const Address handler = start + offset(layout_.nmethod_exception_handler);
  if (handler >= nmethod.stubs) nmethod.exception_handler = {handler, nmethod.deopt_handlers[0]};
  nmethod.original_pc_offset = offset(layout_.nmethod_original_pc);
  nmethod.pcs = {tables + offset(layout_.nmethod_pcs), tables + offset(layout_.nmethod_pcs_end)};
  nmethod.scopes = part(start, layout_.scopes, tables);
  if (layout_.blob_mutable != kAbsent) {
    nmethod.metadata =
        peek_.pointer(start + layout_.blob_mutable) + offset(layout_.nmethod_metadata);
  } else if (split) {
    nmethod.metadata = blob.code.end + peek_.at<uint16_t>(start + layout_.nmethod_metadata);
  } else {
    nmethod.metadata = start + offset(layout_.nmethod_metadata);
  }
  return nmethod;
}

}  // namespace epitaph::hotspot
