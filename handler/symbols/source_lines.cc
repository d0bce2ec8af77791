#include "handler/symbols/source_lines.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

#include <algorithm>

#include "handler/symbols/dwarf_names.h"
#include "handler/symbols/elf_headers.h"

namespace epitaph {
namespace {

constexpr int kMaxDepth = 200;

Dwarf_Word number_of(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  return dwarf_formudata(dwarf_attr(&die, name, &attribute), &value) == 0 ? value : 0;
}

using DwarfHandle = std::unique_ptr<Dwarf, decltype(&dwarf_end)>;

Result<DwarfHandle> open_dwarf(const ElfFile& file) {
  if (auto inflated = file.inflate_zstd_sections(); !inflated) return inflated.error();
  DwarfHandle dwarf(dwarf_begin_elf(file.elf(), DWARF_C_READ, nullptr), dwarf_end);
  if (!dwarf) return failure("its DWARF cannot be read: {}", dwarf_errmsg(-1));
  return dwarf;
}

// The file that dwz moved a part of the DWARF to, if it did. libdw would look for it anywhere, with
// our rights and not the target's.
Result<DebugFile> find_shared_file(Dwarf* dwarf, const FileOrigin& origin) {
  const char* name = nullptr;
  const void* id = nullptr;
  const ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &id);
  if (size == 0) return DebugFile{};
  if (size < 0 || !origin.finder) return failure("dwz has moved a part of it to another file");
  auto shared = origin.finder->find_shared(
      origin.path, name, to_hex({static_cast<const std::byte*>(id), static_cast<size_t>(size)}));
  if (shared &&
      (shared->file->section(".gnu_debugaltlink") || shared->file->section(".zgnu_debugaltlink"))) {
    return failure("{} refers to yet another file", name);
  }
  return shared;
}

// The one path at which libdw looks for a skeleton unit's .dwo file.
std::string split_file_of(Dwarf_Die& skeleton) {
  const auto text = [&](unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(&skeleton, name, &attribute));
  };
  const char* name =
      text(dwarf_hasattr(&skeleton, DW_AT_dwo_name) ? DW_AT_dwo_name : DW_AT_GNU_dwo_name);
  const char* directory = text(DW_AT_comp_dir);
  if (!name) return "its .dwo file";
  return *name == '/' || !directory ? name : fmt::format("{}/{}", directory, name);
}

class Search {
 public:
  Search(const DebugFileFinder* finder, std::span<const uint64_t> addresses)
      : finder_(finder), addresses_(addresses), calls_(addresses.size()), frames_(calls_.size()) {}

  SourceLines run(Dwarf* dwarf, Deadline deadline) {
    Dwarf_CU* unit = nullptr;
    Dwarf_Die root;
    uint8_t type = 0;
    for (size_t left = addresses_.size(); left > 0;) {
      const int end = dwarf_get_units(dwarf, unit, &unit, nullptr, &type, &root, nullptr);
      if (end < 0) problem_ = fmt::format("its DWARF is damaged: {}", dwarf_errmsg(-1));
      if (end == 0 && deadline.passed()) problem_ = "time ran out";
      if (end != 0 || deadline.passed()) break;
      auto inside = covered_by(root);
      std::erase_if(inside, [&](size_t index) { return !frames_[index].empty(); });
      if (inside.empty()) continue;
      Dwarf_Die tree = type == DW_UT_skeleton ? split_tree(unit, root) : root;
      find_calls(tree, 0);
      for (const size_t index : inside) {
        describe(root, index);
        left -= !frames_[index].empty();
      }
    }
    return {std::move(frames_), std::move(problem_)};
  }

 private:
  // With -gsplit-dwarf, a unit has only its lines. Its functions are in a .dwo file.
  Dwarf_Die split_tree(Dwarf_CU* unit, Dwarf_Die& skeleton) {
    const std::string path = split_file_of(skeleton);
    Result<> readable = finder_ ? finder_->check_split_file(path) : failure("{} is needed", path);
    Dwarf_Die tree{};
    if (readable) dwarf_cu_info(unit, nullptr, nullptr, nullptr, &tree, nullptr, nullptr, nullptr);
    if (tree.addr) return tree;
    problem_ = (readable ? path + " is damaged or from another build" : readable.error().message) +
               ", so a line may be that of a call that was inlined";
    return skeleton;
  }

  std::vector<size_t> covered_by(Dwarf_Die& die) const {
    std::vector<size_t> inside;
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0;) {
      // The linker moves code that it dropped to address 0 or 1, where it overlaps real code.
      if (start <= 1) continue;
      size_t index = std::ranges::lower_bound(addresses_, start) - addresses_.begin();
      for (; index < addresses_.size() && addresses_[index] < end; ++index) inside.push_back(index);
    }
    return inside;
  }

  void find_calls(Dwarf_Die& parent, int depth) {
    Dwarf_Die die;
    if (depth > kMaxDepth || dwarf_child(&parent, &die) != 0) return;
    do {
      const int tag = dwarf_tag(&die);
      if (tag == DW_TAG_inlined_subroutine) {
        const auto inside = covered_by(die);
        for (const size_t index : inside) calls_[index].push_back(die);
        if (!inside.empty()) find_calls(die, depth + 1);
      } else if (tag == DW_TAG_subprogram) {
        for (const size_t index : covered_by(die)) calls_[index].clear();
        // Also when it covers nothing: a lambda's code may be listed under its enclosing function.
        if (!dwarf_hasattr(&die, DW_AT_declaration)) find_calls(die, depth + 1);
      } else if (tag == DW_TAG_namespace || tag == DW_TAG_lexical_block || tag == DW_TAG_module ||
                 (is_class(tag) && is_local(parent))) {
        find_calls(die, depth + 1);
      }
    } while (dwarf_siblingof(&die, &die) == 0);
  }

  static bool is_class(int tag) { return tag == DW_TAG_structure_type || tag == DW_TAG_class_type; }
  static bool is_local(Dwarf_Die& scope) {
    const int tag = dwarf_tag(&scope);
    return tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || is_class(tag);
  }

  void describe(Dwarf_Die& root, size_t index) {
    Dwarf_Line* row = dwarf_getsrc_die(&root, addresses_[index]);
    int line = 0;
    Dwarf_Files* files = nullptr;
    if (!row || dwarf_lineno(row, &line) != 0 || dwarf_getsrcfiles(&root, &files, nullptr) != 0) {
      return;
    }
    const char* file = dwarf_linesrc(row, nullptr, nullptr);
    const auto add = [&](std::string function) {
      frames_[index].push_back(
          {std::move(function), file ? file : "", static_cast<uint32_t>(line)});
    };
    for (auto call = calls_[index].rbegin(); call != calls_[index].rend(); ++call) {
      add(names_.of(*call));
      file = dwarf_filesrc(files, number_of(*call, DW_AT_call_file), nullptr, nullptr);
      line = static_cast<int>(number_of(*call, DW_AT_call_line));
    }
    add({});
  }

  const DebugFileFinder* finder_;
  std::span<const uint64_t> addresses_;
  DwarfNames names_;
  std::vector<std::vector<Dwarf_Die>> calls_;  // outermost first
  std::vector<std::vector<SourceFrame>> frames_;
  std::string problem_;
};

}  // namespace

Result<SourceLines> find_source_lines(const ElfFile& file, const FileOrigin& origin,
                                      std::span<const uint64_t> addresses, Deadline deadline) {
  if (file.section(".debug_sup")) return failure("dwz --dwarf-5 has split it, which is not read");
  const auto dwarf = open_dwarf(file);
  if (!dwarf) return dwarf.error();
  const auto shared = find_shared_file(dwarf->get(), origin);
  if (!shared) return shared.error();
  const auto shared_dwarf =
      shared->file ? open_dwarf(*shared->file) : DwarfHandle(nullptr, dwarf_end);
  if (!shared_dwarf) return shared_dwarf.error();
  if (*shared_dwarf) dwarf_setalt(dwarf->get(), shared_dwarf->get());
  return Search(origin.finder, addresses).run(dwarf->get(), deadline);
}

}  // namespace epitaph
