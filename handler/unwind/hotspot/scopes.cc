#include "handler/unwind/hotspot/scopes.h"

#include <algorithm>

#include "handler/unwind/hotspot/compressed_stream.h"

namespace epitaph::hotspot {
namespace {

constexpr size_t kMaxInlineDepth = 512;
constexpr uint64_t kMaxRecordsWithoutScope = 64;

}  // namespace

std::optional<CodeRecord> record_from(Peek peek, const Layout& layout, const Blob& blob,
                                      Address pc) {
  const AddressRange table = blob.nmethod.pcs;
  if (table.end <= table.start || layout.pc_size == 0) return std::nullopt;
  const auto entry = [&](uint64_t index) { return table.start + index * layout.pc_size; };
  const auto pc_of = [&](uint64_t index) {
    return blob.code.start + peek.at<int32_t>(entry(index) + layout.pc_offset);
  };
  const uint64_t count = table.size() / layout.pc_size;
  uint64_t low = 0;
  for (uint64_t high = count; low < high;) {
    const uint64_t middle = low + (high - low) / 2;
    if (pc_of(middle) < pc) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  for (uint64_t i = low; i < std::min(count, low + kMaxRecordsWithoutScope); ++i) {
    if (const auto scope = peek.at<uint32_t>(entry(i) + layout.pc_scope)) {
      return CodeRecord{pc_of(i), scope};
    }
  }
  return std::nullopt;
}

std::vector<Scope> scopes_of(Peek peek, const Layout& layout, const Blob& blob, CodeRecord record) {
  std::vector<Scope> scopes;
  for (uint32_t offset = record.scope_offset; offset != 0;) {
    if (scopes.size() == kMaxInlineDepth) return {};
    CompressedStream stream(peek, blob.nmethod.scopes + offset, layout.stream_bias);
    offset = stream.number();
    // Both are stored one too high. The bci is -1 on entry to a synchronized method.
    const Address method = peek.pointer(blob.nmethod.metadata + (stream.number() - 1) * kWord);
    scopes.push_back({method, static_cast<int32_t>(std::max(stream.number(), 1U) - 1)});
  }
  if (scopes.empty() || scopes.back().method != blob.nmethod.method) return {};
  return scopes;
}

}  // namespace epitaph::hotspot
