#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "handler/target/mapping.h"
#include "handler/target/target.h"

namespace epitaph {

class ElfFile;

// A loaded ELF file, as its headers in the target's memory describe it.
struct Module {
  AddressRange range;
  std::string path;        // without " (deleted)"
  uint64_t load_bias = 0;  // an address in the target, less the same address in the file
  std::string build_id;    // lower-case hex, or empty
  Address entry;           // these three are null when it has none
  Address eh_frame_hdr;
  Address dynamic;
  Mapping header;  // the mapping that holds its start
  Address segment_table;

  std::string_view file_name() const;
};

// The modules of one target. Pointers to them live as long as this. Belongs to one thread.
class Modules {
 public:
  // `target` outlives this.
  explicit Modules(Target& target);
  ~Modules();

  // Sorted by their starts. One may lie in a gap of another.
  std::span<const Module* const> all() const { return sorted_; }
  const Module* find(Address address) const;
  const Module* find_named(std::string_view file_name) const;
  const Mapping* find_mapping(Address address) const;

  // The ELF files that have code mapped, but whose headers cannot be read.
  const std::vector<Lack>& lacks() const { return lacks_; }

  // Looks in the module's dynamic symbol table, by hash.
  std::optional<Address> find_export(const Module& module, std::string_view symbol) const;

  // Searches the whole symbol table of the module's file, for a function or for data.
  std::optional<Address> find_symbol(const Module& module, std::string_view symbol);

  // The module's file or, failing that, its image in the target's memory. Null when there is
  // neither. The first call for a module needs the target, unless hold() came before it.
  ElfFile* file(const Module& module);
  // Where file() found it. For a core, that may not be where it was when it ran.
  const std::string& file_path(const Module& module) const;
  // Does only as much of file() as needs the target.
  void hold(const Module& module);

 private:
  struct File {
    UniqueFd held;
    std::string path;
    std::unique_ptr<ElfFile> loaded;
  };

  void load(const Module& module, File& file);

  Target& target_;
  std::deque<Module> modules_;
  std::vector<const Module*> sorted_;
  // The kernel leaves the gaps between a loader's or a program's segments free. They are of 2 MB in
  // glibc 2.17's loader, and small libraries land there.
  std::vector<const Module*> in_gaps_;
  std::vector<const Module*> disjoint_;
  std::unordered_map<const Module*, File> files_;
  std::vector<Lack> lacks_;
};

}  // namespace epitaph
