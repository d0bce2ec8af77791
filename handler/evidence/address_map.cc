#include "handler/evidence/address_map.h"

#include <algorithm>

#include "schema/text/text.h"

namespace epitaph {

bool AddressMap::is_readable(Address address) const {
  const Mapping* found = mapping(address);
  return found && found->readable;
}

std::optional<v1::Pointee> AddressMap::find(Address address) const {
  const Mapping* found = mapping(address);
  const auto area =
      std::ranges::find_if(areas_, [&](const Area& each) { return each.range.contains(address); });
  const auto module = std::ranges::find_if(report_.modules(), [&](const v1::Module& each) {
    return each.start() <= address.value() && address.value() < each.end();
  });
  v1::Pointee pointee;
  if (found && !found->readable && !found->executable && !found->writable) {
    pointee.set_kind(v1::Pointee::INACCESSIBLE);
  } else if (area != areas_.end()) {
    pointee.set_kind(area->kind);
    if (area->tid != 0) pointee.set_tid(area->tid);
  } else if (module != report_.modules().end()) {
    pointee.set_kind(v1::Pointee::MODULE);
    pointee.set_path(module->path());
    pointee.set_offset(address.value() - module->load_bias());
  } else if (!found) {
    return std::nullopt;
  } else if (found->is_file()) {
    pointee.set_kind(v1::Pointee::FILE);
    pointee.set_path(valid_utf8(found->path));
    pointee.set_offset(address - found->range.start + found->offset);
  } else {
    pointee.set_kind(found->path == "[heap]"    ? v1::Pointee::MALLOC
                     : found->path == "[stack]" ? v1::Pointee::STACK
                                                : v1::Pointee::ANONYMOUS);
  }
  return pointee;
}

}  // namespace epitaph
