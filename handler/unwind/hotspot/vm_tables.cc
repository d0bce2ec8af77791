#include "handler/unwind/hotspot/vm_tables.h"

#include <algorithm>
#include <vector>

#include "handler/symbols/modules.h"

namespace epitaph::hotspot {
namespace {

constexpr size_t kMaxEntries = 8192;

// One of the arrays that libjvm exports, with the variables that describe its entries.
class ExportedTable {
 public:
  ExportedTable(Peek peek, Modules& modules, const Module& libjvm, const std::string& entry_type)
      : peek_(peek), modules_(modules), libjvm_(libjvm), prefix_("gHotSpotVM" + entry_type) {}

  uint64_t offset(const std::string& member) const { return variable("Entry" + member + "Offset"); }

  // The entries before the one whose `name_member` is null.
  std::vector<Address> entries(const std::string& name_member) const {
    const uint64_t stride = variable("EntryArrayStride");
    const uint64_t name = offset(name_member);
    std::vector<Address> found;
    for (Address entry(variable("s"));
         stride && found.size() < kMaxEntries && peek_.pointer(entry + name); entry += stride) {
      found.push_back(entry);
    }
    return found;
  }

 private:
  uint64_t variable(const std::string& suffix) const {
    return peek_.at<uint64_t>(modules_.find_export(libjvm_, prefix_ + suffix).value_or(Address()));
  }

  Peek peek_;
  Modules& modules_;
  const Module& libjvm_;
  std::string prefix_;
};

}  // namespace

VmTables VmTables::read(Peek peek, Modules& modules, const Module& libjvm) {
  VmTables tables;
  auto& values = tables.values_;
  values.reserve(2048);

  const ExportedTable fields(peek, modules, libjvm, "Struct");
  const uint64_t owner = fields.offset("TypeName");
  const uint64_t field_name = fields.offset("FieldName");
  const uint64_t is_static = fields.offset("IsStatic");
  const uint64_t address = fields.offset("Address");
  const uint64_t offset = fields.offset("Offset");
  for (const Address entry : fields.entries("TypeName")) {
    values.emplace(
        peek.text(entry + owner) + "::" + peek.text(entry + field_name),
        peek.at<uint64_t>(entry + (peek.at<int32_t>(entry + is_static) ? address : offset)));
  }

  const ExportedTable types(peek, modules, libjvm, "Type");
  const uint64_t type_name = types.offset("TypeName");
  const uint64_t size = types.offset("Size");
  for (const Address entry : types.entries("TypeName")) {
    values.emplace("sizeof " + peek.text(entry + type_name), peek.at<uint64_t>(entry + size));
  }

  for (const bool wide : {false, true}) {
    const ExportedTable constants(peek, modules, libjvm, wide ? "LongConstant" : "IntConstant");
    const uint64_t name = constants.offset("Name");
    const uint64_t value = constants.offset("Value");
    for (const Address entry : constants.entries("Name")) {
      // Most constants number intrinsics and registers, which a walk has no use for.
      std::string key = peek.text(entry + name);
      if (key.starts_with("vmIntrinsics")) continue;
      values.emplace(std::move(key),
                     wide ? peek.at<int64_t>(entry + value) : peek.at<int32_t>(entry + value));
    }
  }

  tables.read_flags(peek);
  return tables;
}

void VmTables::read_flags(Peek peek) {
  const VmTables& self = *this;
  const Address flags = peek.pointer(Address(self["JVMFlag::flags|Flag::flags"]));
  const auto count = peek.at<uint64_t>(Address(self["JVMFlag::numFlags|Flag::numFlags"]));
  const uint64_t size = self["sizeof JVMFlag|sizeof Flag"];
  const uint64_t name = self["JVMFlag::_name|Flag::_name"];
  const uint64_t address = self["JVMFlag::_addr|Flag::_addr"];
  for (uint64_t i = 0; i < std::min(count, kMaxEntries); ++i) {
    const Address flag = flags + i * size;
    const std::string text = peek.text(flag + name);
    if (text.starts_with("Use") || text.starts_with("Max") || text == "ThreadStackSize" ||
        text == "ZGenerational" || text == "ObjectAlignmentInBytes") {
      values_.emplace("-XX:" + text, peek.at<uint64_t>(flag + address));
    }
  }
}

uint64_t VmTables::operator[](std::string_view names) const {
  for (;;) {
    const size_t bar = names.find('|');
    const auto found = values_.find(std::string(names.substr(0, bar)));
    if (found != values_.end()) return found->second;
    if (bar == std::string_view::npos) return kAbsent;
    names.remove_prefix(bar + 1);
  }
}

}  // namespace epitaph::hotspot
