#include "handler/core/binary_finder.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include <cstring>
#include <filesystem>

#include "handler/arch/arch.h"
#include "handler/symbols/elf_file.h"

namespace epitaph {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxListed = 32;

// A file's bytes, from address 0.
class FileBytes final : public Memory {
 public:
  explicit FileBytes(std::span<const std::byte> bytes) : bytes_(bytes) {}

  size_t read_some(Address address, std::span<std::byte> out) override {
    if (address.value() >= bytes_.size()) return 0;
    const size_t count = std::min(out.size(), bytes_.size() - address.value());
    std::memcpy(out.data(), &bytes_[address.value()], count);
    return count;
  }

 private:
  std::span<const std::byte> bytes_;
};

// A dump can name a pipe or a device, which must not be opened.
bool is_plain_file(const std::string& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

}  // namespace

// An absolute link in a sysroot means a file in the sysroot.
std::string BinaryFinder::in_sysroot(std::string_view path) const {
  const UniqueFd root(open(hints_.sysroot.c_str(), O_PATH | O_CLOEXEC));
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
  const UniqueFd file(static_cast<int>(
      syscall(SYS_openat2, root.get(), std::string(path).c_str(), &how, sizeof how)));
  std::error_code failed;
  const fs::path resolved = fs::read_symlink(fmt::format("/proc/self/fd/{}", file.get()), failed);
  return failed ? fmt::format("{}/{}", hints_.sysroot, path) : resolved.string();
}

std::vector<std::string> BinaryFinder::candidates(const Wanted& wanted) const {
  if (wanted.is_program && !hints_.executable.empty()) return {hints_.executable};
  const fs::path name = fs::path(wanted.path).filename();
  std::vector<std::string> paths;
  if (!hints_.sysroot.empty()) paths = {in_sysroot(wanted.path), in_sysroot(name.string())};
  paths.emplace_back(wanted.path);
  if (!hints_.executable.empty()) {
    paths.push_back(fs::path(hints_.executable).replace_filename(name));
  }
  if (wanted.build_id.empty()) return paths;
  for (const char* directory : {"/usr/lib/.build-id/", "/usr/lib/debug/.build-id/"}) {
    const std::string path = directory + build_id_path(wanted.build_id);
    if (!hints_.sysroot.empty()) paths.push_back(in_sysroot(path));
    paths.push_back(path);
  }
  return paths;
}

Result<Binary> BinaryFinder::examine(const std::string& path, const Wanted& wanted) const {
  if (!is_plain_file(path)) return Error{path + " is not there, or is not a file", ENOENT};
  const UniqueFd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) return system_failure("cannot open {}", path);
  const auto file = ElfFile::open(fd.get());
  if (!file || cpu_of_elf(file->machine(), file->big_endian()) != cpu_) {
    return failure("{} is not an ELF file for {}", path, arch_of(cpu_).name);
  }
  if (const std::string id = file->build_id(); !wanted.build_id.empty() && id != wanted.build_id) {
    return failure("{} is refused: its build id is {}, but the process had {}", path,
                   id.empty() ? "missing" : id, wanted.build_id);
  }
  if (const auto text = file->section(".text"); text && text->bytes.size() < text->size) {
    return failure("{} has no code: it is a debug file, or is cut off", path);
  }
  FileBytes bytes(file->bytes());
  auto headers = ElfHeaders::read(cpu_, bytes, Address());
  if (!headers || (wanted.fits && !wanted.fits(*headers))) {
    return failure("{} is refused: it is laid out differently from the file that ran", path);
  }
  return Binary{path, std::move(*headers)};
}

std::optional<Binary> BinaryFinder::find(const Wanted& wanted) {
  std::optional<Error> refusal;
  for (const std::string& path : candidates(wanted)) {
    auto binary = examine(path, wanted);
    if (binary) {
      unproven_ += wanted.build_id.empty();
      return *std::move(binary);
    }
    if (wanted.is_program && !hints_.executable.empty()) error_ = binary.error();
    if (!refusal && binary.error().system_code != ENOENT) refusal = binary.error();
  }
  if (wanted.doubtful) return std::nullopt;
  const std::string id = wanted.build_id.empty() ? "" : " (build id " + wanted.build_id + ")";
  lacks_.push_back({fmt::format("code and symbols of {}", wanted.path),
                    refusal ? refusal->message
                            : fmt::format("the file{} was not found; {} says where it is", id,
                                          wanted.is_program ? "--exe" : "--sysroot")});
  return std::nullopt;
}

std::optional<std::string> BinaryFinder::find_data(std::string_view path) const {
  const std::string found = hints_.sysroot.empty() ? std::string(path) : in_sysroot(path);
  return is_plain_file(found) ? std::optional(found) : std::nullopt;
}

std::vector<Lack> BinaryFinder::lacks() const {
  std::vector<Lack> lacks = lacks_;
  if (lacks.size() > kMaxListed) {
    lacks.resize(kMaxListed);
    lacks.push_back({fmt::format("code and symbols of {} more files", lacks_.size() - kMaxListed),
                     "they were not found, or differ"});
  }
  if (unproven_ > 0) {
    lacks.push_back({fmt::format("proof that {} of the binaries are those that ran", unproven_),
                     "the dump has no build ids for them"});
  }
  return lacks;
}

}  // namespace epitaph
