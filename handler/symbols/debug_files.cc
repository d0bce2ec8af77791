#include "handler/symbols/debug_files.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <zlib.h>

#include <filesystem>

#include "handler/symbols/target_files.h"

namespace epitaph {
namespace {

namespace fs = std::filesystem;

std::string installed_path(std::string_view build_id) {
  return "/usr/lib/debug/.build-id/" + build_id_path(build_id) + ".debug";
}

bool has_checksum(const ElfFile& file, uint32_t checksum) {
  const auto bytes = file.bytes();
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) == checksum;
}

}  // namespace

Result<DebugFile> DebugFileFinder::find(const Wanted& wanted) const {
  const auto matching = [&](const UniqueFd& fd) {
    auto file = fd ? ElfFile::open(fd.get()) : nullptr;
    const bool matches = file && (wanted.build_id.empty() ? has_checksum(*file, wanted.checksum)
                                                          : file->build_id() == wanted.build_id);
    return matches ? std::move(file) : nullptr;
  };
  std::vector<std::string> paths = wanted.paths;
  if (!wanted.build_id.empty()) {
    const std::string own = sysroot_ + installed_path(wanted.build_id);
    if (auto file = matching(UniqueFd(open(own.c_str(), O_RDONLY | O_CLOEXEC)))) {
      return DebugFile{std::move(file), own};
    }
    paths.push_back(installed_path(wanted.build_id));
  }
  std::optional<Error> refusal;
  for (const std::string& path : paths) {
    const auto fd = open_as_target(path, target_.root.get(), target_.credentials);
    if (auto file = fd ? matching(*fd) : nullptr) return DebugFile{std::move(file), path};
    if (refusal || (!fd && fd.error().system_code == ENOENT)) continue;
    refusal = fd ? failure("{} is from another build", path) : fd.error();
  }
  if (refusal) return *refusal;
  return DebugFile{};
}

Result<DebugFile> DebugFileFinder::find_separate(const ElfFile& module, const std::string& path,
                                                 const std::string& build_id) const {
  Wanted wanted{build_id};
  const char* link = dwelf_elf_gnu_debuglink(module.elf(), &wanted.checksum);
  if (!link && build_id.empty()) return DebugFile{};
  const std::string directory = fs::path(path).parent_path();
  const std::string name = link ? fs::path(link).filename() : fs::path(path + ".debug").filename();
  for (const std::string& place :
       {directory, directory + "/.debug", sysroot_ + "/usr/lib/debug" + directory}) {
    std::string candidate = fmt::format("{}/{}", place, name);
    if (candidate != path) wanted.paths.push_back(std::move(candidate));
  }
  return find(wanted);
}

Result<DebugFile> DebugFileFinder::find_shared(const std::string& path, const std::string& name,
                                               const std::string& build_id) const {
  Wanted wanted{build_id, 0, {fs::path(path).parent_path() / name}};
  if (!sysroot_.empty()) wanted.paths.push_back(sysroot_ + name);
  auto found = build_id.empty() ? DebugFile{} : find(wanted);
  if (found && !found->file) return failure("{}, which dwz made, was not found", name);
  return found;
}

Result<> DebugFileFinder::check_split_file(const std::string& path) const {
  const auto file = open_as_target(path, target_.root.get(), target_.credentials);
  if (!file) return file.error();
  struct stat theirs;
  struct stat ours;
  if (!target_.credentials.covers(geteuid()) || fstat(file->get(), &theirs) != 0 ||
      stat(path.c_str(), &ours) != 0 || ours.st_ino != theirs.st_ino ||
      ours.st_dev != theirs.st_dev) {
    return failure("{} is read only by a handler with the process's user and root", path);
  }
  return {};
}

}  // namespace epitaph
