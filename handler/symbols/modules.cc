#include "handler/symbols/modules.h"

#include <elf.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "handler/symbols/dynamic_section.h"
#include "handler/symbols/elf_file.h"
#include "handler/symbols/elf_headers.h"

namespace epitaph {
namespace {

// How many mappings after a module's first its code may come: linkers put data and gaps between.
constexpr size_t kCodeWithin = 6;
constexpr size_t kHeaderBytes = 1024;
constexpr size_t kMaxLacks = 32;

// Judges without reading the target, which may have mapped thousands of data files, or devices.
bool may_start_module(std::span<const Mapping> rest) {
  const Mapping& first = rest.front();
  if (first.path == "[vdso]") return true;
  return first.is_file() && first.offset == 0 && first.readable && !first.shared &&
         std::ranges::any_of(rest.first(std::min(rest.size(), kCodeWithin)), &Mapping::executable);
}

bool has_code(std::span<const Mapping> rest) {
  return std::ranges::any_of(rest.first(std::min(rest.size(), kCodeWithin)), [&](const auto& one) {
    return one.executable && one.path == rest.front().path;
  });
}

// A program may also map an ELF file in order to read it.
bool is_loaded(const ElfHeaders& headers, std::span<const Mapping> mappings, const Mapping& first) {
  return std::ranges::any_of(headers.segments, [&](const Segment& segment) {
    if (segment.type != PT_LOAD || !(segment.flags & PF_X)) return false;
    const Mapping* code = mapping_at(mappings, Address(headers.load_bias + segment.address));
    // Code that was moved to huge pages has lost its path.
    return code && code->executable && (code->path == first.path || !code->is_file());
  });
}

Module make_module(Target& target, const ElfHeaders& headers, const Mapping& first) {
  return Module{.range = {first.range.start, headers.end},
                .path = std::string(first.path),
                .load_bias = headers.load_bias,
                .build_id = headers.build_id(target.cpu(), target.memory()),
                .entry = headers.entry,
                .eh_frame_hdr = headers.address_of(PT_GNU_EH_FRAME),
                .dynamic = headers.address_of(PT_DYNAMIC),
                .header = first,
                .segment_table = headers.segment_table};
}

const Module* find_among(std::span<const Module* const> sorted, Address address) {
  const auto found = std::ranges::upper_bound(
      sorted, address, {}, [](const Module* module) { return module->range.end; });
  return found != sorted.end() && (*found)->range.contains(address) ? *found : nullptr;
}

}  // namespace

std::string_view Module::file_name() const {
  return std::string_view(path).substr(path.rfind('/') + 1);
}

Modules::Modules(Target& target) : target_(target) {
  const auto mappings = target.mappings();
  std::vector<size_t> candidates;
  std::vector<AddressRange> starts;
  for (size_t index = 0; index < mappings.size(); ++index) {
    if (!may_start_module(mappings.subspan(index))) continue;
    candidates.push_back(index);
    starts.push_back({mappings[index].range.start, mappings[index].range.start + kHeaderBytes});
  }
  target.memory().prefetch(starts);

  for (const size_t index : candidates) {
    const Mapping& first = mappings[index];
    // lld puts several segments in a file's first page, so each is mapped from offset 0.
    const Module* around = find(first.range.start);
    if (around && around->path == first.path) continue;
    const auto headers = ElfHeaders::read(target.cpu(), target.memory(), mappings.subspan(index));
    if (headers && is_loaded(*headers, mappings, first)) {
      sorted_.push_back(&modules_.emplace_back(make_module(target, *headers, first)));
      (around ? in_gaps_ : disjoint_).push_back(sorted_.back());
    } else if (!headers && lacks_.size() < kMaxLacks && has_code(mappings.subspan(index)) &&
               target.memory().read_string(first.range.start, SELFMAG) == ELFMAG) {
      lacks_.push_back({fmt::format("frames and symbols of {}", first.path),
                        "its program headers are not in its memory, or are not 64-bit ones"});
    }
  }
}

Modules::~Modules() = default;

const Module* Modules::find(Address address) const {
  const Module* in_gap = find_among(in_gaps_, address);
  return in_gap ? in_gap : find_among(disjoint_, address);
}

const Module* Modules::find_named(std::string_view file_name) const {
  const auto found = std::ranges::find(sorted_, file_name, &Module::file_name);
  return found == sorted_.end() ? nullptr : *found;
}

const Mapping* Modules::find_mapping(Address address) const {
  return mapping_at(target_.mappings(), address);
}

std::optional<Address> Modules::find_export(const Module& module, std::string_view symbol) const {
  return DynamicSection(target_.cpu(), target_.memory(), module).find(symbol);
}

std::optional<Address> Modules::find_symbol(const Module& module, std::string_view symbol) {
  const ElfFile* elf = file(module);
  if (!elf) return std::nullopt;
  const ElfFile::SymbolTable table = elf->symbol_table();
  const std::string_view names(reinterpret_cast<const char*>(table.names.data()),
                               table.names.size());
  const Cpu cpu = target_.cpu();
  for (auto rest = table.symbols; rest.size() >= sizeof(Elf64_Sym);
       rest = rest.subspan(sizeof(Elf64_Sym))) {
    const size_t name = number_at<uint32_t>(cpu, rest, offsetof(Elf64_Sym, st_name));
    if (name + symbol.size() < names.size() && names[name + symbol.size()] == '\0' &&
        names.substr(name, symbol.size()) == symbol &&
        number_at<uint16_t>(cpu, rest, offsetof(Elf64_Sym, st_shndx)) != SHN_UNDEF) {
      return Address(module.load_bias +
                     number_at<uint64_t>(cpu, rest, offsetof(Elf64_Sym, st_value)));
    }
  }
  return std::nullopt;
}

void Modules::hold(const Module& module) {
  static const long most_descriptors = sysconf(_SC_OPEN_MAX) / 2;
  const auto [entry, added] = files_.try_emplace(&module);
  if (!added) return;
  File& file = entry->second;
  if (module.header.is_file()) file.held = target_.open_file(module.header, module.build_id);
  if (!file.held || file.held.get() >= most_descriptors) load(module, file);
}

ElfFile* Modules::file(const Module& module) {
  hold(module);
  File& file = files_[&module];
  if (file.held) load(module, file);
  return file.loaded.get();
}

const std::string& Modules::file_path(const Module& module) const {
  const auto file = files_.find(&module);
  return file == files_.end() || file->second.path.empty() ? module.path : file->second.path;
}

void Modules::load(const Module& module, File& file) {
  if (const UniqueFd fd = std::move(file.held)) {
    file.loaded = ElfFile::open(fd.get());
    std::error_code ignored;
    file.path = std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", fd.get()), ignored);
  }
  if (!file.loaded) file.loaded = ElfFile::copy(target_.cpu(), target_.memory(), module);
}

}  // namespace epitaph
