#include "handler/core/dump.h"

#include <elf.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>

#include "handler/core/initial_stack.h"
#include "handler/core/loaded_files.h"

namespace epitaph {
namespace {

// Sorts, and drops what is empty or overlaps.
void put_in_order(std::vector<Mapping>& mappings) {
  std::ranges::sort(mappings, {}, [](const Mapping& one) { return one.range.start; });
  Address end;
  std::erase_if(mappings, [&](const Mapping& one) {
    if (one.range.start < end || one.range.end <= one.range.start) return true;
    end = one.range.end;
    return false;
  });
}

// The files, and the parts of regions that no file covers. Both are in order.
std::vector<Mapping> merge(std::span<const Mapping> regions, std::span<const Mapping> files) {
  std::vector<Mapping> all(files.begin(), files.end());
  for (Mapping rest : regions) {
    auto file = std::ranges::upper_bound(files, rest.range.start, {},
                                         [](const Mapping& one) { return one.range.end; });
    for (; file != files.end() && file->range.start < rest.range.end; ++file) {
      all.emplace_back(rest).range.end = file->range.start;
      rest.range.start = file->range.end;
    }
    all.push_back(rest);
  }
  put_in_order(all);
  return all;
}

class DumpTarget final : public Target {
 public:
  explicit DumpTarget(Dump dump) : dump_(std::move(dump)), memory_(*dump_.reader) {}

  Result<> load(const FileHints& hints) {
    put_in_order(dump_.regions);
    put_in_order(dump_.files);
    read_initial_stack(memory_, dump_);
    BinaryFinder finder(dump_.cpu, hints);
    auto files = dump_.files.empty() ? load_linked_files(dump_, finder, memory_)
                                     : load_listed_files(dump_, finder, memory_);
    if (finder.error()) return *finder.error();
    std::ranges::copy(finder.lacks(), std::back_inserter(dump_.lacks));
    put_in_order(files);
    mappings_ = merge(dump_.regions, files);
    for (Mapping& mapping : mappings_) {
      if (mapping.range.start == Address(dump_.auxiliary(AT_SYSINFO_EHDR))) mapping.path = "[vdso]";
    }
    const Mapping* program = mapping_at(files, Address(dump_.auxiliary(AT_PHDR)));
    if (program) dump_.facts.executable = program->path;
    return {};
  }

  Cpu cpu() const override { return dump_.cpu; }
  Memory& memory() override { return memory_; }
  std::span<const Mapping> mappings() override { return mappings_; }
  std::span<const Thread> threads() const override { return dump_.threads; }
  ProcessFacts facts() override { return dump_.facts; }
  std::vector<Lack> lacks() const override { return dump_.lacks; }
  void load_stacks(std::span<const AddressRange> stacks) override { memory_.load_stacks(stacks); }

  // A page that was never touched is dumped as zeros.
  std::optional<uint64_t> resident_bytes(AddressRange range) override {
    constexpr size_t kPage = 4096;
    static constexpr std::array<std::byte, kPage> kZeros{};
    std::vector<std::byte> piece(std::min<uint64_t>(range.size(), 64 * kPage));
    uint64_t present = 0;
    for (Address at = range.start; at < range.end;) {
      const auto room = std::span(piece).first(std::min(piece.size(), range.end - at));
      const size_t size = dump_.reader->read(at, room).value_or(0);
      if (size == 0) break;
      for (size_t page = 0; page + kPage <= size; page += kPage) {
        if (std::memcmp(&piece[page], kZeros.data(), kPage) != 0) present += kPage;
      }
      at += size;
    }
    return present;
  }

  std::string thread_name(size_t index) override {
    const auto found = dump_.names.find(dump_.threads[index].tid);
    return found == dump_.names.end() ? "" : found->second;
  }

  UniqueFd open_file(const Mapping& mapping, std::string_view) override {
    const std::string* path = memory_.path_at(mapping.range.start);
    return UniqueFd(path ? open(path->c_str(), O_RDONLY | O_CLOEXEC) : -1);
  }

  // A dump is read on behalf of whoever runs us.
  FileAccess file_access() override {
    return {UniqueFd(open("/", O_PATH | O_CLOEXEC)), {geteuid()}};
  }

 private:
  Dump dump_;
  DumpMemory memory_;
  std::vector<Mapping> mappings_;
};

}  // namespace

uint64_t Dump::auxiliary(uint64_t type) const {
  const auto found = std::ranges::find(auxv, type, &std::pair<uint64_t, uint64_t>::first);
  return found == auxv.end() ? 0 : found->second;
}

Result<std::unique_ptr<Target>> open_dump(Dump dump, const FileHints& hints) {
  std::error_code ignored;
  if (!hints.sysroot.empty() && !std::filesystem::is_directory(hints.sysroot, ignored)) {
    return failure("the sysroot {} is not a directory", hints.sysroot);
  }
  auto target = std::make_unique<DumpTarget>(std::move(dump));
  if (auto loaded = target->load(hints); !loaded) return loaded.error();
  return std::unique_ptr<Target>(std::move(target));
}

}  // namespace epitaph
