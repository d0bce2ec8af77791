#include <algorithm>
#include <cstdlib>
#include <map>

#include "schema/text/text.h"
#include "server/hs_err/pattern.h"
#include "server/hs_err/sections.h"

namespace epitaph::hs_err {
namespace {

constexpr std::string_view kDeleted = " (deleted)";

// A line of /proc/self/maps, or of the lists that Windows and macOS give.
std::optional<v1::Mapping> parse_mapping(std::string_view line) {
  static const Pattern linux_line(R"(^([0-9a-f]+)-([0-9a-f]+) (\S{4}) ([0-9a-f]+) \S+ \d+)");
  static const Pattern other_line(R"(^0x([0-9a-f]+)(?: - 0x([0-9a-f]+))?\s+(\S.*))");
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t offset = 0;
  std::string permissions;
  std::string path;
  if (linux_line.find(line, RE2::Hex(&start), RE2::Hex(&end), &permissions, RE2::Hex(&offset))) {
    path = line.substr(std::min(line.find_first_of("/["), line.size()));
  } else if (std::string last; other_line.find(line, RE2::Hex(&start), &last, &path)) {
    end = std::strtoull(last.c_str(), nullptr, 16);
  } else {
    return std::nullopt;
  }
  v1::Mapping mapping;
  mapping.set_start(start);
  mapping.set_end(end);
  mapping.set_offset(offset);
  mapping.set_permissions(valid_utf8(permissions));
  mapping.set_path(valid_utf8(path));
  return mapping;
}

}  // namespace

void read_modules(const Log& log, v1::Report& report) {
  struct File {
    uint64_t start;
    int module = -1;
  };
  std::map<std::string, File> files;
  const v1::Signal signal = report.signal();
  for (const std::string_view line : log.block("Dynamic libraries:")) {
    const std::optional<v1::Mapping> mapping = parse_mapping(line);
    if (!mapping) continue;
    if (signal.has_fault_address() && signal.fault_address() >= mapping->start() &&
        signal.fault_address() < mapping->end()) {
      *report.mutable_signal()->mutable_fault_mapping() = *mapping;
    }
    const std::string& path = mapping->path();
    if (path.empty()) continue;

    // A file becomes a module at its first executable mapping, and starts at the header before
    // that.
    File& file = files.try_emplace(path, File{mapping->start() - mapping->offset()}).first->second;
    if (file.module < 0 && mapping->offset() == 0) file.start = mapping->start();
    const std::string& permissions = mapping->permissions();
    if (file.module < 0 && (permissions.empty() || permissions[2] == 'x')) {
      file.module = report.modules_size();
      v1::Module& module = *report.add_modules();
      module.set_deleted(path.ends_with(kDeleted));
      module.set_path(path.substr(0, path.size() - (module.deleted() ? kDeleted.size() : 0)));
      module.set_start(file.start);
      module.set_load_bias(file.start);
    }
    if (file.module >= 0) report.mutable_modules(file.module)->set_end(mapping->end());
  }
}

}  // namespace epitaph::hs_err
