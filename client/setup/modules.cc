#include "client/setup/modules.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "client/cpu/cpu.h"

namespace epitaph::client {
namespace {

struct Census {
  unsigned long long loads;  // ever, also of modules that are gone
  unsigned long long present;
  void (*visit)(const Module&);
};

unsigned long long loads_seen;
bool visiting;

int count_module(dl_phdr_info* info, size_t, void* data) {
  auto& census = *static_cast<Census*>(data);
  census.loads = info->dlpi_adds + 1;
  ++census.present;
  return census.loads == load(loads_seen) ? 1 : 0;
}

// New modules are at the end of the list. Returns 1 if yet another has come.
int visit_module(dl_phdr_info* info, size_t, void* data) {
  auto& census = *static_cast<Census*>(data);
  if (info->dlpi_adds + 1 != census.loads) return 1;
  // musl counts calls of dlopen, each of which may load several.
#ifdef __GLIBC__
  if (census.present-- > census.loads - loads_seen) return 0;
#endif
  census.visit(Module(*info));
  return 0;
}

bool protect(Span span, int protection) {
  return sys(SYS_mprotect, span.start, span.end - span.start, protection) == 0;
}

}  // namespace

Module::Module(const dl_phdr_info& info) : bias_(info.dlpi_addr) {
  const uintptr_t page_mask = ~(getauxval(AT_PAGESZ) - 1);
  const ElfW(Dyn)* dynamic = nullptr;
  for (const auto* header = info.dlpi_phdr; header < info.dlpi_phdr + info.dlpi_phnum; ++header) {
    const uintptr_t start = bias_ + header->p_vaddr;
    const uintptr_t end = start + header->p_memsz;
    if (header->p_type == PT_LOAD) span_ = {at_most(span_.start, start), end};
    if (header->p_type == PT_GNU_RELRO) read_only_ = {start & page_mask, end & page_mask};
    if (header->p_type == PT_DYNAMIC) dynamic = reinterpret_cast<const ElfW(Dyn)*>(start);
  }
  uintptr_t values[DT_NUM] = {};
  for (; dynamic != nullptr && dynamic->d_tag != DT_NULL; ++dynamic) {
    // Two extensions borrow the places of tags that we do not need.
    size_t tag = dynamic->d_tag == DT_HASH || dynamic->d_tag == DT_DEBUG ? DT_NUM : dynamic->d_tag;
    if (tag == DT_GNU_HASH) tag = DT_HASH;
    if (tag == DT_RELACOUNT) tag = DT_DEBUG;
    if (tag < DT_NUM) values[tag] = dynamic->d_un.d_val;
  }
  // glibc adds the bias to addresses in place; musl and the vDSO do not.
  const uintptr_t base = span_.contains(values[DT_SYMTAB]) ? 0 : bias_;
  symbols_ = reinterpret_cast<const ElfW(Sym)*>(base + values[DT_SYMTAB]);
  names_ = reinterpret_cast<const char*>(base + values[DT_STRTAB]);
  if (values[DT_HASH] != 0) hash_ = reinterpret_cast<const uint32_t*>(base + values[DT_HASH]);
  relocations_[0] = {base + values[DT_JMPREL], base + values[DT_JMPREL] + values[DT_PLTRELSZ]};
  // The relative ones come first and name no symbol. libjvm has 100,000 of them.
  relocations_[1] = {base + values[DT_RELA] + values[DT_DEBUG] * sizeof(ElfW(Rela)),
                     base + values[DT_RELA] + values[DT_RELASZ]};
}

void* Module::find(const char* name) const {
  if (hash_ == nullptr || hash_[0] == 0) return nullptr;
  uint32_t hash = 5381;
  for (const char* letter = name; *letter != '\0'; ++letter) hash = hash * 33 + *letter;
  const uint32_t* buckets = hash_ + 4 + hash_[2] * (sizeof(uintptr_t) / sizeof(uint32_t));
  const uint32_t* chain = buckets + hash_[0] - hash_[1];
  for (uint32_t index = buckets[hash % hash_[0]]; index != 0; ++index) {
    const ElfW(Sym)& symbol = symbols_[index];
    if ((chain[index] | 1) == (hash | 1) && symbol.st_shndx != SHN_UNDEF &&
        strcmp(names_ + symbol.st_name, name) == 0) {
      return reinterpret_cast<void*>(bias_ + symbol.st_value);
    }
    if (chain[index] % 2 != 0) break;
  }
  return nullptr;
}

void Module::hook(const Hook* hooks, size_t count) const {
  bool opened = false;
  for (const Span& table : relocations_) {
    for (uintptr_t at = table.start; at < table.end; at += sizeof(ElfW(Rela))) {
      rebind(*reinterpret_cast<const ElfW(Rela)*>(at), hooks, count, opened);
    }
  }
  if (opened) protect(read_only_, PROT_READ);
}

void Module::rebind(const ElfW(Rela) & relocation, const Hook* hooks, size_t count,
                    bool& opened) const {
  const auto type = ELF64_R_TYPE(relocation.r_info);
  if (type != kJumpSlot && type != kGlobalData) return;
  // An import with a value is one whose address is this module's own stub, for every module.
  const ElfW(Sym)& symbol = symbols_[ELF64_R_SYM(relocation.r_info)];
  if (symbol.st_shndx != SHN_UNDEF || symbol.st_value != 0) return;
  const char* name = names_ + symbol.st_name;
  for (const Hook* hook = hooks; hook < hooks + count; ++hook) {
    if (name[0] != hook->name[0] || name[1] != hook->name[1] || strcmp(name, hook->name) != 0)
      continue;
    auto& slot = *reinterpret_cast<void**>(bias_ + relocation.r_offset);
    const bool unbound = type == kJumpSlot && span_.contains(slot);
    if (hook->real == nullptr || (slot != hook->real && !unbound)) return;
    if (read_only_.contains(&slot) && !opened) {
      opened = protect(read_only_, PROT_READ | PROT_WRITE);
      if (!opened) return;
    }
    store(slot, hook->replacement);
    return;
  }
}

void visit_new_modules(void (*visit)(const Module&)) {
  for (;;) {
    Census census{.visit = visit};
    if (dl_iterate_phdr(count_module, &census) != 0) return;
    // The list shows a module before it is relocated. dlsym waits for any dlopen to finish.
    if (dlsym(RTLD_DEFAULT, "dlsym") == nullptr || !replace(visiting, false, true)) return;
    if (dl_iterate_phdr(visit_module, &census) == 0) store(loads_seen, census.loads);
    store(visiting, false);
  }
}

}  // namespace epitaph::client
