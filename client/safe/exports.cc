#include "client/safe/exports.h"

#include "client/safe/text.h"

// Each loader has one of the first two, and the same library has to load under both.
extern "C" {
[[gnu::weak, gnu::visibility("default")]] extern r_debug glibc_debug asm("_r_debug");
[[gnu::weak, gnu::visibility("default")]] extern r_debug* musl_debug asm("_dl_debug_addr");
[[gnu::weak, gnu::visibility("hidden")]] extern const ElfW(Dyn) own_dynamic[] asm("_DYNAMIC");
}

namespace epitaph::client {
namespace {

constexpr uint16_t kOldVersion = 0x8000;

uint32_t gnu_hash(const char* name) {
  uint32_t hash = 5381;
  for (; *name != '\0'; ++name) hash = hash * 33 + static_cast<uint8_t>(*name);
  return hash;
}

uint32_t sysv_hash(const char* name) {
  uint32_t hash = 0;
  for (; *name != '\0'; ++name) {
    hash = (hash << 4) + static_cast<uint8_t>(*name);
    hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
  }
  return hash;
}

}  // namespace

Exports::Exports(uintptr_t bias, const ElfW(Dyn) * dynamic) : bias_(bias), dynamic_(dynamic) {}

uintptr_t Exports::value_of(ElfW(Sxword) tag) const {
  for (const auto* entry = dynamic_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

void* Exports::find(const char* name, Versions wanted) const {
  const auto defined_at = [&](uint32_t index) -> void* {
    const ElfW(Sym)& symbol = table<ElfW(Sym)>(DT_SYMTAB)[index];
    const auto* versions = wanted == Versions::kAny ? nullptr : table<uint16_t>(DT_VERSYM);
    const bool found = symbol.st_shndx != SHN_UNDEF &&
                       (versions == nullptr || (versions[index] & kOldVersion) == 0) &&
                       equal(table<char>(DT_STRTAB) + symbol.st_name, name);
    return found ? reinterpret_cast<void*>(bias_ + symbol.st_value) : nullptr;
  };

  void* found = nullptr;
  if (const auto* header = table<uint32_t>(DT_GNU_HASH); header != nullptr && header[0] != 0) {
    const uint32_t hash = gnu_hash(name);
    const uint32_t* buckets = header + 4 + header[2] * (sizeof(uintptr_t) / sizeof(uint32_t));
    const uint32_t* chain = buckets + header[0] - header[1];
    for (uint32_t index = buckets[hash % header[0]]; index != 0 && found == nullptr; ++index) {
      if ((chain[index] | 1) == (hash | 1)) found = defined_at(index);
      if (chain[index] % 2 != 0) break;
    }
  } else if (header = table<uint32_t>(DT_HASH); header != nullptr && header[0] != 0) {
    const uint32_t* buckets = header + 2;
    for (uint32_t index = buckets[sysv_hash(name) % header[0]]; index != 0 && found == nullptr;
         index = buckets[header[0] + index]) {
      found = defined_at(index);
    }
  }
  return found;
}

const link_map* first_module() {
  const r_debug* debug = &glibc_debug != nullptr  ? &glibc_debug
                         : &musl_debug != nullptr ? musl_debug
                                                  : nullptr;
  return debug != nullptr ? debug->r_map : nullptr;
}

const link_map* own_module() {
  const link_map* module = first_module();
  while (module != nullptr && module->l_ld != own_dynamic) module = module->l_next;
  return module;
}

void* find_from(const link_map* module, const char* name, Versions versions) {
  for (; module != nullptr; module = module->l_next) {
    if (void* found = Exports(*module).find(name, versions)) return found;
  }
  return nullptr;
}

}  // namespace epitaph::client
