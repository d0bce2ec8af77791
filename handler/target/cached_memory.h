#pragma once

#include <array>
#include <memory>
#include <unordered_map>
#include <vector>

#include "handler/target/memory.h"

namespace epitaph {

// Memory whose every fetch is a system call or a round trip. Stacks pass through one buffer that
// is used again and again; all else stays in a page cache of bounded size.
class CachedMemory : public Memory {
 public:
  size_t read_some(Address address, std::span<std::byte> out) final;
  void prefetch(std::span<const AddressRange> ranges) final;
  void fetch(std::span<Fetch> fetches) override = 0;

  // Fetches these, in place of the previous call's.
  void load_stacks(std::span<const AddressRange> stacks);
  void forget() override;

 protected:
  static constexpr size_t kPageSize = 4096;  // divides the page size of every CPU

 private:
  struct Window {
    Address start;
    std::span<const std::byte> bytes;

    bool contains(Address address) const { return address - start < bytes.size(); }
  };
  static constexpr size_t kPagesPerBlock = 64;
  using Block = std::array<std::byte, kPagesPerBlock * kPageSize>;

  Window window_at(Address address);
  void load_pages(std::span<const Address> pages);

  Window recent_;
  std::vector<Window> stacks_;  // sorted
  std::vector<std::byte> stack_bytes_;
  std::unordered_map<Address, std::span<const std::byte>> pages_;  // empty when unreadable
  std::vector<std::unique_ptr<Block>> blocks_;
  size_t pages_used_ = 0;
  Address run_end_;  // of the pages that the last miss fetched
  size_t run_pages_ = 0;
};

}  // namespace epitaph
