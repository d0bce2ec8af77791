#pragma once

#include <map>
#include <string>

#include "handler/core/dump.h"
#include "handler/target/cached_memory.h"

namespace epitaph {

// A dump's own memory and, where it has none, that of the files that were mapped there.
class DumpMemory final : public CachedMemory {
 public:
  explicit DumpMemory(DumpReader& reader) : reader_(reader) {}

  // `path` is where the mapping's file is on this machine.
  void back(const Mapping& mapping, std::string path);
  // Of the file behind an address, or null.
  const std::string* path_at(Address address) const;

 private:
  struct Backing {
    Mapping mapping;
    std::string path;
  };

  void fetch(std::span<Fetch> fetches) override;
  size_t read_piece(Address address, std::span<std::byte> out);
  const Backing* backing_at(Address address) const;

  DumpReader& reader_;
  std::map<Address, Backing> backings_;  // by their ends
};

}  // namespace epitaph
