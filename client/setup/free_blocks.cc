#include "client/setup/free_blocks.h"

#include "client/safe/exports.h"
#include "client/safe/libc.h"
#include "client/setup/free_record.h"

namespace epitaph::client {
namespace {

// A chunk of glibc's starts two words before its block. The second has its size and these bits.
constexpr size_t kHeader = 2 * sizeof(size_t);
constexpr size_t kMapped = 2;
constexpr size_t kInOtherArena = 4;
constexpr size_t kFlags = 7;
// The heaps of other arenas are aligned to this, and all but an arena's first have a short header.
constexpr uintptr_t kHeapAlignment = 64 << 20;
constexpr uintptr_t kShortHeader = 256;

size_t (*musls_usable_size)(void*);
const uintptr_t* glibcs_break;

size_t size_word(uintptr_t chunk) { return reinterpret_cast<const size_t*>(chunk)[1]; }

// Whether only the heap's free end follows, with which the chunk may be trimmed.
bool is_last_in_main_heap(Span chunk) {
  const uintptr_t heap_end = glibcs_break != nullptr ? *glibcs_break : 0;
  // glibc makes the same checks before it reads the next chunk.
  return chunk.start % kHeader == 0 && chunk.end % kHeader == 0 && chunk.start < chunk.end &&
         chunk.end < heap_end && heap_end - chunk.end > kHeader &&
         chunk.end + (size_word(chunk.end) & ~kFlags) + kHeader >= heap_end;
}

LargeBlock look_at_chunk(uintptr_t start) {
  const size_t word = size_word(start);
  const Span chunk{start, start + (word & ~kFlags)};
  const bool may_go =
      (word & kMapped) != 0 || ((word & kInOtherArena) != 0 ? start % kHeapAlignment < kShortHeader
                                                            : is_last_in_main_heap(chunk));
  // A second free reads the size. What touches the word before it has overrun a neighbour.
  return {may_go ? Span{start + sizeof(size_t), chunk.end} : Span{}, (word & kMapped) != 0};
}

}  // namespace

Allocator allocator_of(void* function, const char* name) {
  if (function != find_in_libc(name)) return Allocator::kOther;
  if (find_in_libc("gnu_get_libc_version") == nullptr) {
    musls_usable_size = reinterpret_cast<size_t (*)(void*)>(find_in_libc("malloc_usable_size"));
    return Allocator::kMusl;
  }
  // The program may have a copy, which libc then uses.
  glibcs_break = static_cast<const uintptr_t*>(find_from(first_module(), "__curbrk"));
  return Allocator::kGlibc;
}

LargeBlock look_at_block(Allocator allocator, void* block) {
  if (allocator == Allocator::kGlibc) return look_at_chunk(address_of(block) - kHeader);
  const size_t size = musls_usable_size(block);
  return {size >= kLargeBlock ? Span{address_of(block), address_of(block) + size} : Span{}, true};
}

bool LargeBlock::has_gone() const {
  if (has_own_mapping) return true;
  if (span.start % kHeapAlignment >= kShortHeader) return *glibcs_break < span.end;
  return has_hole(pages_of(reinterpret_cast<void*>(span.end - 1), 1));
}

}  // namespace epitaph::client
