#include "stepped_thread.h"

#include <sys/uio.h>

#include <cstring>

#include "schema/base/files.h"

namespace epitaph {

Result<> SteppedThread::attach(pid_t tid) {
  tid_ = tid;
  if (auto stopped = stop(); !stopped) return stopped;
  auto maps = read_file(fmt::format("/proc/{}/maps", tid), 1 << 24);
  if (!maps) return maps.error();
  maps_ = *std::move(maps);
  mappings_ = parse_mappings(maps_);
  // qemu-user keeps a program's addresses and thread ids, but maps none of it as code.
  for (Mapping& mapping : mappings_) {
    mapping.executable |=
        cpu() != kHostCpu && mapping.readable && !(mapping.is_file() && mapping.writable);
  }
  return {};
}

UniqueFd SteppedThread::open_file(const Mapping& mapping, std::string_view /*build_id*/) {
  return UniqueFd(open(std::string(mapping.path).c_str(), O_RDONLY | O_CLOEXEC));
}

size_t SteppedThread::read_some(Address address, std::span<std::byte> out) {
  const Address start(address.value() & -kBlock);
  auto [block, added] = blocks_.try_emplace(start);
  const iovec local{block->second.data(), kBlock};
  const iovec remote{reinterpret_cast<void*>(start.value()), kBlock};
  if (added && process_vm_readv(tid_, &local, 1, &remote, 1, 0) != kBlock) {
    blocks_.erase(block);
    return 0;
  }
  const size_t count = std::min(out.size(), kBlock - (address - start));
  std::memcpy(out.data(), block->second.data() + (address - start), count);
  return count;
}

}  // namespace epitaph
