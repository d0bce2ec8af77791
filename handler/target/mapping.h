#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "handler/target/address.h"

namespace epitaph {

// One range of the target's address space.
struct Mapping {
  AddressRange range;
  uint64_t offset = 0;  // into the file
  uint64_t device = 0;  // as st_dev; this and the inode are 0 when unknown
  uint64_t inode = 0;
  // A file, a name such as "[stack]", or empty. It lives as long as the Target.
  std::string_view path;
  bool readable = false;
  bool writable = false;
  bool executable = false;
  bool shared = false;
  bool deleted = false;

  bool is_file() const { return !path.empty() && !path.starts_with('['); }
  // Takes a path as the kernel prints it, where " (deleted)" may follow.
  void set_path(std::string_view printed);
};

// `mappings` are sorted by address.
const Mapping* mapping_at(std::span<const Mapping> mappings, Address address);

// Parses the text of /proc/PID/maps, less any malformed lines. The paths point into `text`.
std::vector<Mapping> parse_mappings(std::string_view text);

}  // namespace epitaph
