#include "client/setup/free_libraries.h"

#include "client/safe/text.h"
#include "client/setup/free_record.h"
#include "client/setup/modules.h"

namespace epitaph::client {
namespace {

// Nobody knows beforehand which libraries will go, and a thread may fault in one at once. So the
// handle's library is recorded, and those loaded right after it, as its dependencies were.
struct Closing {
  static constexpr unsigned kMost = 8;

  const char* name;
  unsigned long long unloads;  // in the whole process
  unsigned count;
  unsigned stayed;
  struct {
    const void* headers;
    RecordedFree record;
  } libraries[kMost];
};

Span build_id_of(const dl_phdr_info& info) {
  for (const auto* header = info.dlpi_phdr; header < info.dlpi_phdr + info.dlpi_phnum; ++header) {
    if (header->p_type != PT_NOTE) continue;
    const auto aligned = [&](uintptr_t at) {
      return header->p_align == 8 ? (at + 7) & -8UL : (at + 3) & -4UL;
    };
    const uintptr_t end = info.dlpi_addr + header->p_vaddr + header->p_memsz;
    for (uintptr_t at = end - header->p_memsz; at + sizeof(ElfW(Nhdr)) <= end;) {
      const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(at);
      const uintptr_t content = aligned(at + sizeof note + note.n_namesz);
      if (content + note.n_descsz > end) break;
      if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof "GNU" &&
          equal(reinterpret_cast<const char*>(&note + 1), "GNU")) {
        return {content, content + note.n_descsz};
      }
      at = aligned(content + note.n_descsz);
    }
  }
  return {};
}

int record_library(dl_phdr_info* info, size_t, void* data) {
  auto& closing = *static_cast<Closing*>(data);
  closing.unloads = info->dlpi_subs;
  if (closing.count == 0 && info->dlpi_name != closing.name) return 0;
  const Span span = Module(*info).span();
  const Span pages = pages_of(reinterpret_cast<void*>(span.start), span.end - span.start);
  closing.libraries[closing.count++] = {
      info->dlpi_phdr, record_free({handoff::MemoryCall::kDlclose, pages, info->dlpi_name,
                                    pages.start - info->dlpi_addr, build_id_of(*info)})};
  return closing.count == Closing::kMost ? 1 : 0;
}

int take_back_library(dl_phdr_info* info, size_t, void* data) {
  auto& closing = *static_cast<Closing*>(data);
  closing.unloads = info->dlpi_subs;
  for (unsigned n = 0; n < closing.count; ++n) {
    if (closing.libraries[n].headers != info->dlpi_phdr) continue;
    closing.libraries[n].record.take_back();
    ++closing.stayed;
  }
  return 0;
}

}  // namespace

int close_library(int (*real)(void*), void* handle) {
  Closing closing{.name = static_cast<const link_map*>(handle)->l_name};
  // The program stays.
  if (*closing.name == '\0') return real(handle);
  const uint64_t earlier = load(free_log.last_order);
  dl_iterate_phdr(record_library, &closing);
  const auto unloads_before = closing.unloads;
  const int result = real(handle);
  dl_iterate_phdr(take_back_library, &closing);
  // One that went unrecorded may have lain where an earlier free was.
  if (closing.unloads - unloads_before > closing.count - closing.stayed) raise_horizon(earlier);
  return result;
}

}  // namespace epitaph::client
