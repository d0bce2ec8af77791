#include "handler/target/cached_memory.h"

#include <algorithm>
#include <cstring>

namespace epitaph {
namespace {

constexpr size_t kMaxPages = 8192;
constexpr size_t kMaxRunPages = 32;

}  // namespace

size_t CachedMemory::read_some(Address address, std::span<std::byte> out) {
  if (!recent_.contains(address)) {
    recent_ = window_at(address);
    if (!recent_.contains(address)) return 0;
  }
  const auto bytes = recent_.bytes.subspan(address - recent_.start);
  const size_t count = std::min(bytes.size(), out.size());
  std::memcpy(out.data(), bytes.data(), count);
  return count;
}

CachedMemory::Window CachedMemory::window_at(Address address) {
  const auto after = std::ranges::upper_bound(stacks_, address, {}, &Window::start);
  if (after != stacks_.begin() && after[-1].contains(address)) return after[-1];

  const Address page = address - address.value() % kPageSize;
  if (const auto found = pages_.find(page); found != pages_.end()) return {page, found->second};
  // A deep stack or a table is read in order, so a miss that continues the last fetches more.
  run_pages_ = page == run_end_ ? std::clamp<size_t>(run_pages_ * 2, 1, kMaxRunPages) : 1;
  run_end_ = page + run_pages_ * kPageSize;
  std::array<Address, kMaxRunPages> run;
  for (size_t index = 0; index < run_pages_; ++index) run[index] = page + index * kPageSize;
  load_pages(std::span(run).first(run_pages_));
  return {page, pages_[page]};
}

void CachedMemory::prefetch(std::span<const AddressRange> ranges) {
  std::vector<Address> pages;
  for (const AddressRange& range : ranges) {
    for (Address page = range.start - range.start.value() % kPageSize;
         page < range.end && pages.size() < kMaxPages; page += kPageSize) {
      if ((pages.empty() || pages.back() != page) && !pages_.contains(page)) pages.push_back(page);
    }
  }
  load_pages(pages);
}

void CachedMemory::load_pages(std::span<const Address> pages) {
  if (pages_used_ + pages.size() > kMaxPages) {
    pages_.clear();
    pages_used_ = 0;
    recent_ = {};
  }
  std::vector<Fetch> fetches;
  fetches.reserve(pages.size());
  for (const Address page : pages) {
    if (!pages_.try_emplace(page).second) continue;
    if (pages_used_ == blocks_.size() * kPagesPerBlock) {
      blocks_.push_back(std::make_unique_for_overwrite<Block>());
    }
    const std::span<std::byte> block = *blocks_[pages_used_ / kPagesPerBlock];
    fetches.push_back({page, block.subspan(pages_used_++ % kPagesPerBlock * kPageSize, kPageSize)});
  }
  if (!fetches.empty()) fetch(fetches);
  for (const Fetch& one : fetches) pages_[one.address] = one.out.first(one.done);
}

void CachedMemory::load_stacks(std::span<const AddressRange> stacks) {
  recent_ = {};
  stacks_.clear();
  size_t total = 0;
  for (const AddressRange& stack : stacks) total += stack.size();
  if (total > stack_bytes_.size()) stack_bytes_ = std::vector<std::byte>(total + total / 8);

  std::vector<Fetch> fetches;
  fetches.reserve(stacks.size());
  std::span<std::byte> room = stack_bytes_;
  for (const AddressRange& stack : stacks) {
    fetches.push_back({stack.start, room.first(stack.size())});
    room = room.subspan(stack.size());
  }
  if (!fetches.empty()) fetch(fetches);
  for (const Fetch& one : fetches) stacks_.push_back({one.address, one.out.first(one.done)});
  std::ranges::sort(stacks_, {}, &Window::start);
}

void CachedMemory::forget() {
  recent_ = {};
  stacks_.clear();
  pages_.clear();
  pages_used_ = 0;
}

}  // namespace epitaph
