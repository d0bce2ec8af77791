// What an address of a process lies in, by its mappings alone: no memory is read.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "epitaph/v1/report.pb.h"
#include "handler/target/mapping.h"

namespace epitaph {

// A range whose use the mappings do not show.
struct Area {
  AddressRange range;
  v1::Pointee::Kind kind;
  int32_t tid = 0;  // of a stack, if known
};

class AddressMap {
 public:
  // The report gives the modules. It and the mappings, which are sorted, outlive this. Of areas
  // that overlap, the first counts.
  AddressMap(const v1::Report& report, std::span<const Mapping> mappings, std::vector<Area> areas)
      : report_(report), mappings_(mappings), areas_(std::move(areas)) {}

  const Mapping* mapping(Address address) const { return mapping_at(mappings_, address); }
  bool is_readable(Address address) const;
  // Nothing where nothing is known to be mapped.
  std::optional<v1::Pointee> find(Address address) const;

 private:
  const v1::Report& report_;
  std::span<const Mapping> mappings_;
  std::vector<Area> areas_;
};

}  // namespace epitaph
