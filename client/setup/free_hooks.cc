#include "client/setup/free_hooks.h"

#include <sys/mman.h>
#include <sys/shm.h>

#include "client/safe/free_log.h"
#include "client/safe/libc.h"
#include "client/safe/service.h"
#include "client/safe/text.h"
#include "client/setup/free_blocks.h"
#include "client/setup/free_libraries.h"
#include "client/setup/free_record.h"

namespace epitaph::client {

#ifdef EPITAPH_SHARED

namespace {

using handoff::MemoryCall;

// A hook is reached as an export, and calls the next function of its name; or from an import that
// was rebound, and calls the first. That one may well call the export.
enum Way : uint8_t { kExport, kImport };

template <typename Function>
struct Real {
  const char* name;
  Function* by_way[2];

  // An export can be called before the client's constructor.
  Function* operator[](Way way) {
    if (load(by_way[way]) == nullptr)
      store(by_way[way], reinterpret_cast<Function*>(find_next(name)));
    return by_way[way];
  }
};

using Mmap = void*(void*, size_t, int, int, int, off_t);
Real<Mmap> real_mmap{"mmap"};
Real<int(void*, size_t)> real_munmap{"munmap"};
Real<void*(void*, size_t, size_t, int, ...)> real_mremap{"mremap"};
Real<int(void*)> real_dlclose{"dlclose"};
Real<void*(int, const void*, int)> real_shmat{"shmat"};
// For these two both ways are the same, since only libc's own are rebound.
Real<void(void*)> real_free{"free"};
Real<void*(void*, size_t)> real_realloc{"realloc"};
Allocator allocator;

// Nothing for a call that the kernel will refuse.
RecordedFree record_unmap(MemoryCall call, void* start, size_t size) {
  const Span pages = pages_of(start, size);
  const bool is_valid = pages.start == address_of(start) && pages.start < pages.end;
  return is_valid ? record_free({call, pages}) : RecordedFree{};
}

template <Way kWay>
void* hooked_mmap(void* place, size_t size, int protection, int flags, int fd, off_t offset) {
  void* mapped = real_mmap[kWay](place, size, protection, flags, fd, offset);
  if (mapped == MAP_FAILED || !started) return mapped;
  record_mapping((flags & MAP_ANONYMOUS) == 0 ? MemoryCall::kMapFile
                 : protection == PROT_NONE    ? MemoryCall::kReserve
                                              : MemoryCall::kMapMemory,
                 pages_of(mapped, size));
  return mapped;
}

template <Way kWay>
int hooked_munmap(void* start, size_t size) {
  if (!started) return real_munmap[kWay](start, size);
  const RecordedFree record = record_unmap(MemoryCall::kMunmap, start, size);
  const int result = real_munmap[kWay](start, size);
  if (result != 0) record.take_back();
  return result;
}

// What stays is recorded as mapped again.
template <Way kWay>
void* hooked_mremap(void* start, size_t size, size_t new_size, int flags, void* place) {
  if (!started) return real_mremap[kWay](start, size, new_size, flags, place);
  const RecordedFree record = record_unmap(MemoryCall::kMremap, start, size);
  void* mapped = real_mremap[kWay](start, size, new_size, flags, place);
  if (mapped == MAP_FAILED) {
    record.take_back();
  } else {
    record_mapping(MemoryCall::kMapFile, pages_of(mapped, new_size));
  }
  return mapped;
}

// musl unloads nothing.
template <Way kWay>
int hooked_dlclose(void* handle) {
  const bool may_unload =
      started && handle != nullptr && find_in_libc("gnu_get_libc_version") != nullptr;
  return may_unload ? close_library(real_dlclose[kWay], handle) : real_dlclose[kWay](handle);
}

// After it, the two real functions are known.
[[gnu::noinline]] void find_allocator() {
  const Allocator of_free = allocator_of(reinterpret_cast<void*>(real_free[kExport]), "free");
  const Allocator of_realloc =
      allocator_of(reinterpret_cast<void*>(real_realloc[kExport]), "realloc");
  store(allocator, of_free == of_realloc ? of_free : Allocator::kOther);
}

// Empty for one that stays.
LargeBlock large_block(void* block) {
  if (load(allocator) == Allocator::kUnknown) find_allocator();
  return started && may_be_large(allocator, block) ? look_at_block(allocator, block) : LargeBlock{};
}

bool needs_look(void* block) {
  const Allocator known = load(allocator);
  return known == Allocator::kUnknown || may_be_large(known, block);
}

[[gnu::noinline]] void free_large(void* block) {
  const LargeBlock large = large_block(block);
  if (large.span.start >= large.span.end) return real_free[kExport](block);
  const RecordedFree record = record_free({MemoryCall::kFree, large.span});
  real_free[kExport](block);
  if (!large.has_gone()) record.take_back();
}

[[gnu::noinline]] void* realloc_large(void* block, size_t size) {
  const LargeBlock large = large_block(block);
  if (large.span.start >= large.span.end || !large.has_own_mapping) {
    return real_realloc[kExport](block, size);
  }
  const RecordedFree record = record_free({MemoryCall::kRealloc, large.span});
  void* moved = real_realloc[kExport](block, size);
  if (moved != nullptr) record_mapping(MemoryCall::kMapMemory, pages_of(moved, size));
  if (moved == nullptr && size != 0) record.take_back();
  return moved;
}

// An import that is not bound yet could go to an allocator that its library brings along, under
// RTLD_DEEPBIND. The loader of an old glibc has a `free` of its own.
bool has_other_allocator() {
  static bool found;
  static const ElfW(Dyn) * last_seen;
  const link_map* last = first_module();
  while (last->l_next != nullptr) last = last->l_next;
  for (const link_map* module = first_module(); last->l_ld != last_seen && module != nullptr;
       module = module->l_next) {
    const Exports exports(*module);
    found |= exports.find("malloc") != nullptr && exports.find("__libc_start_main") == nullptr &&
             exports.find("_r_debug") == nullptr;
  }
  last_seen = last->l_ld;
  return found;
}

template <typename Function>
Rebinding rebinding(const char* name, Real<Function>& real, void* own_export, void* hook) {
  if (load(real.by_way[kImport]) == nullptr) {
    store(real.by_way[kImport],
          reinterpret_cast<Function*>(find_from(first_module(), real.name, Versions::kAny)));
  }
  void* first = reinterpret_cast<void*>(real.by_way[kImport]);
  return {name, first != own_export ? first : nullptr, hook};
}

}  // namespace

#pragma GCC visibility push(default)
void* exported_mmap(void*, size_t, int, int, int, off_t) asm("mmap");
[[gnu::alias("mmap")]] void* exported_mmap64(void*, size_t, int, int, int, off_t) asm("mmap64");
int exported_munmap(void*, size_t) asm("munmap");
void* exported_mremap(void*, size_t, size_t, int, void*) asm("mremap");
int exported_dlclose(void*) asm("dlclose");
void* exported_shmat(int, const void*, int) asm("shmat");
void exported_free(void*) asm("free");
void* exported_realloc(void*, size_t) asm("realloc");
#pragma GCC visibility pop

void* exported_mmap(void* place, size_t size, int protection, int flags, int fd, off_t offset) {
  return hooked_mmap<kExport>(place, size, protection, flags, fd, offset);
}

int exported_munmap(void* start, size_t size) { return hooked_munmap<kExport>(start, size); }

void* exported_mremap(void* start, size_t size, size_t new_size, int flags, void* place) {
  return hooked_mremap<kExport>(start, size, new_size, flags, place);
}

int exported_dlclose(void* handle) { return hooked_dlclose<kExport>(handle); }

// Whoever freed the address before is not to blame for what follows.
void* exported_shmat(int id, const void* place, int flags) {
  void* mapped = real_shmat[kExport](id, place, flags);
  if (mapped == MAP_FAILED || !started) return mapped;
  const KeepErrno keep_errno;
  if (shmid_ds segment{}; may_ask_kernel() && shmctl(id, IPC_STAT, &segment) == 0) {
    record_mapping(MemoryCall::kMapMemory, pages_of(mapped, segment.shm_segsz));
  }
  return mapped;
}

// The last calls are jumps, so an allocator that notes its caller sees none of ours.
void exported_free(void* block) {
  return needs_look(block) ? free_large(block) : real_free.by_way[kExport](block);
}

void* exported_realloc(void* block, size_t size) {
  return needs_look(block) ? realloc_large(block, size) : real_realloc.by_way[kExport](block, size);
}

namespace {

template <typename Function, Real<Function>& kReal, Function* kHook>
void* look_up(void* handle, const char* name) {
  void* found = next<void*(void*, const char*)>(Hook::dlsym)(handle, name);
  return found == reinterpret_cast<void*>(kReal[kExport]) ? reinterpret_cast<void*>(kHook) : found;
}

}  // namespace

[[gnu::cold]] void* free_hook_finder(const char* name) {
  if (equal(name, "free")) {
    return reinterpret_cast<void*>(look_up<void(void*), real_free, exported_free>);
  }
  if (equal(name, "munmap")) {
    return reinterpret_cast<void*>(look_up<int(void*, size_t), real_munmap, exported_munmap>);
  }
  if (equal(name, "realloc")) {
    return reinterpret_cast<void*>(look_up<void*(void*, size_t), real_realloc, exported_realloc>);
  }
  return equal(name, "mmap") ? reinterpret_cast<void*>(look_up<Mmap, real_mmap, exported_mmap>)
                             : nullptr;
}

[[gnu::cold]] void rebind_to_free_hooks(const Module& module) {
#define EPITAPH_REBINDING(import, name, hook) \
  rebinding(import, real_##name, Exports(*own_module()).find(#name), reinterpret_cast<void*>(hook))
  if (load(allocator) == Allocator::kUnknown) find_allocator();
  const Rebinding imports[] = {EPITAPH_REBINDING("mmap", mmap, hooked_mmap<kImport>),
                               EPITAPH_REBINDING("mmap64", mmap, hooked_mmap<kImport>),
                               EPITAPH_REBINDING("munmap", munmap, hooked_munmap<kImport>),
                               EPITAPH_REBINDING("mremap", mremap, hooked_mremap<kImport>),
                               EPITAPH_REBINDING("dlclose", dlclose, hooked_dlclose<kImport>),
                               EPITAPH_REBINDING("free", free, exported_free),
                               EPITAPH_REBINDING("realloc", realloc, exported_realloc)};
#undef EPITAPH_REBINDING
  const bool with_allocator =
      !is_interposed() && allocator != Allocator::kOther && !has_other_allocator();
  const size_t count = sizeof imports / sizeof *imports - (with_allocator ? 0 : 2);
  for (size_t n = 0; n < count; ++n) {
    if (imports[n].real != nullptr) return module.rebind(imports, count);
  }
}

#else

// The handler finds the log among the shared library's exports.
void rebind_to_free_hooks(const Module&) {}
void* free_hook_finder(const char*) { return nullptr; }

#endif

}  // namespace epitaph::client
