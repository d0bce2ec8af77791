#include "handler/core/dump_memory.h"

#include <fcntl.h>

#include <algorithm>

namespace epitaph {

void DumpMemory::back(const Mapping& mapping, std::string path) {
  backings_.insert_or_assign(mapping.range.end, Backing{mapping, std::move(path)});
  forget();
}

const DumpMemory::Backing* DumpMemory::backing_at(Address address) const {
  const auto found = backings_.upper_bound(address);
  return found != backings_.end() && found->second.mapping.range.contains(address) ? &found->second
                                                                                   : nullptr;
}

const std::string* DumpMemory::path_at(Address address) const {
  const Backing* backing = backing_at(address);
  return backing ? &backing->path : nullptr;
}

void DumpMemory::fetch(std::span<Fetch> fetches) {
  for (Fetch& one : fetches) {
    for (size_t count = 1; count > 0 && one.done < one.out.size(); one.done += count) {
      count = read_piece(one.address + one.done, one.out.subspan(one.done));
    }
  }
}

size_t DumpMemory::read_piece(Address address, std::span<std::byte> out) {
  const auto own = reader_.read(address, out);
  const Backing* backing = own.value_or(0) == 0 ? backing_at(address) : nullptr;
  if (!backing) return own.value_or(0);
  const Mapping& mapping = backing->mapping;
  // Data that was dumped and then lost had been changed, so the file's would be a lie.
  if (own && (mapping.writable || !(mapping.executable || mapping.offset == 0))) return 0;
  // Opened each time, since there may be more files than descriptors. Few pages are read.
  const UniqueFd file(open(backing->path.c_str(), O_RDONLY | O_CLOEXEC));
  return std::max<ssize_t>(
      0, pread(file.get(), out.data(), std::min(out.size(), mapping.range.end - address),
               static_cast<off_t>(mapping.offset + (address - mapping.range.start))));
}

}  // namespace epitaph
