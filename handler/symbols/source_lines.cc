#include "handler/symbols/source_lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>

#include "handler/symbols/dwarf_names.h"

namespace epitaph {
namespace {

constexpr int kMaxDepth = 200;

Dwarf_Word number_of(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  return dwarf_formudata(dwarf_attr(&die, name, &attribute), &value) == 0 ? value : 0;
}

class Search {
 public:
  explicit Search(std::span<const uint64_t> addresses)
      : addresses_(addresses), calls_(addresses.size()), frames_(addresses.size()) {}

  std::vector<std::vector<SourceFrame>> run(Dwarf* dwarf, Deadline deadline) {
    size_t left = addresses_.size();
    Dwarf_CU* unit = nullptr;
    Dwarf_Die root;
    // Asking for a split unit's own tree would make libdw open a file that the target names.
    while (left > 0 && !deadline.passed() &&
           dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &root, nullptr) == 0) {
      auto inside = covered_by(root);
      std::erase_if(inside, [&](size_t index) { return !frames_[index].empty(); });
      if (inside.empty()) continue;
      find_calls(root, 0);
      for (const size_t index : inside) {
        describe(root, index);
        left -= !frames_[index].empty();
      }
    }
    return std::move(frames_);
  }

 private:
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

  std::span<const uint64_t> addresses_;
  DwarfNames names_;
  std::vector<std::vector<Dwarf_Die>> calls_;  // outermost first
  std::vector<std::vector<SourceFrame>> frames_;
};

}  // namespace

std::vector<std::vector<SourceFrame>> find_source_lines(const ElfFile& file,
                                                        std::span<const uint64_t> addresses,
                                                        Deadline deadline) {
  const std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf(
      dwarf_begin_elf(file.elf(), DWARF_C_READ, nullptr), dwarf_end);
  if (!dwarf) return std::vector<std::vector<SourceFrame>>(addresses.size());
  return Search(addresses).run(dwarf.get(), deadline);
}

}  // namespace epitaph
