#include "client/setup/modules.h"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "client/cpu/cpu.h"
#include "client/safe/libc.h"
#include "client/safe/text.h"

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
  const bool is_old = census.present-- > census.loads - loads_seen;
  if (is_old && find_in_libc("gnu_get_libc_version") != nullptr) return 0;
  census.visit(Module(*info));
  return 0;
}

const ElfW(Dyn) * dynamic_section_of(const dl_phdr_info& info) {
  for (const auto* header = info.dlpi_phdr; header < info.dlpi_phdr + info.dlpi_phnum; ++header) {
    if (header->p_type != PT_DYNAMIC) continue;
    return reinterpret_cast<const ElfW(Dyn)*>(info.dlpi_addr + header->p_vaddr);
  }
  return nullptr;
}

const Rebinding* find_import(const Rebinding* imports, size_t count, const char* name) {
  for (const Rebinding* import = imports; import < imports + count; ++import) {
    if (*name == *import->name && import->real != nullptr && equal(name, import->name))
      return import;
  }
  return nullptr;
}

bool protect(Span span, int protection) {
  return sys(SYS_mprotect, span.start, span.end - span.start, protection) == 0;
}

}  // namespace

Module::Module(const dl_phdr_info& info)
    : bias_(info.dlpi_addr), exports_(bias_, dynamic_section_of(info)) {
  const uintptr_t page_mask = ~(getauxval(AT_PAGESZ) - 1);
  for (const auto* header = info.dlpi_phdr; header < info.dlpi_phdr + info.dlpi_phnum; ++header) {
    const uintptr_t start = bias_ + header->p_vaddr;
    const uintptr_t end = start + header->p_memsz;
    if (header->p_type == PT_LOAD) span_ = {at_most(span_.start, start), end};
    if (header->p_type == PT_GNU_RELRO) read_only_ = {start & page_mask, end & page_mask};
  }
}

void Module::rebind(const Rebinding* imports, size_t count) const {
  using Relocation = ElfW(Rela);
  const auto* symbols = exports_.table<ElfW(Sym)>(DT_SYMTAB);
  const char* names = exports_.table<char>(DT_STRTAB);
  bool opened = false;
  const auto rebind_all = [&](const Relocation* table, size_t first, size_t bytes) {
    for (size_t n = first; n < bytes / sizeof(Relocation); ++n) {
      const auto type = ELF64_R_TYPE(table[n].r_info);
      if (type != kJumpSlot && type != kGlobalData) continue;
      // An import with a value is one whose address is this module's own stub, for every module.
      const ElfW(Sym)& symbol = symbols[ELF64_R_SYM(table[n].r_info)];
      if (symbol.st_shndx != SHN_UNDEF || symbol.st_value != 0) continue;
      if (const Rebinding* import = find_import(imports, count, names + symbol.st_name)) {
        auto& slot = *reinterpret_cast<void**>(bias_ + table[n].r_offset);
        const bool unbound = type == kJumpSlot && span_.contains(slot);
        if (slot == import->real || unbound) set_slot(slot, import->replacement, opened);
      }
    }
  };
  rebind_all(exports_.table<Relocation>(DT_JMPREL), 0, exports_.value_of(DT_PLTRELSZ));
  // The relative ones come first and name no symbol. libjvm has 100,000 of them.
  rebind_all(exports_.table<Relocation>(DT_RELA), exports_.value_of(DT_RELACOUNT),
             exports_.value_of(DT_RELASZ));
  if (opened) protect(read_only_, PROT_READ);
}

void Module::set_slot(void*& slot, void* function, bool& opened) const {
  const bool guarded = read_only_.contains(&slot);
  if (guarded && !opened) opened = protect(read_only_, PROT_READ | PROT_WRITE);
  if (!guarded || opened) store(slot, function);
}

bool visit_new_modules(void (*visit)(const Module&)) {
  for (bool visited = false;; visited = true) {
    Census census{.visit = visit};
    if (dl_iterate_phdr(count_module, &census) != 0) return visited;
    // The list shows a module before it is relocated. dlsym waits for any dlopen to finish.
    if (next<decltype(dlsym)>(Hook::dlsym)(RTLD_DEFAULT, "dlsym") == nullptr ||
        !compare_and_swap(visiting, false, true)) {
      return visited;
    }
    if (dl_iterate_phdr(visit_module, &census) == 0) store(loads_seen, census.loads);
    store(visiting, false);
  }
}

}  // namespace epitaph::client
