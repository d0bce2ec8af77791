#include "handler/core/core_input.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <zstd.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace epitaph {
namespace {

using namespace std::string_view_literals;

constexpr size_t kChunkBytes = 256 << 10;
constexpr size_t kHoleBytes = 4096;
constexpr std::string_view kZstdMagic = "\x28\xb5\x2f\xfd";

struct Packer {
  std::string_view magic;
  const char* program;
};
constexpr Packer kOtherPackers[] = {
    {"\x1f\x8b", "gzip"}, {"\xfd\x37zXZ", "xz"}, {"\x04\x22\x4d\x18", "lz4"}, {"BZh", "bzip2"}};

Result<> check_start(std::string_view start, const std::string& name) {
  if (start.empty()) return failure("{} is empty", name);
  for (const Packer& packer : kOtherPackers) {
    if (!start.starts_with(packer.magic)) continue;
    return failure("{} is compressed with {}; use: {} -dc FILE | epitaph stack -", name,
                   packer.program, packer.program);
  }
  if (!start.starts_with(ELFMAG)) return failure("{} is not a core file: it is not ELF", name);
  if (start.size() < sizeof(Elf64_Ehdr)) return failure("{} is cut off within its header", name);
  const std::string_view type = start.substr(offsetof(Elf64_Ehdr, e_type), 2);
  if (type != (start[EI_DATA] == ELFDATA2MSB ? "\0\4"sv : "\4\0"sv)) {
    return failure("{} is not a core file: it is a program, a library or an object file", name);
  }
  if (start[EI_CLASS] != ELFCLASS64) {
    return failure("{} is the core of a 32-bit process, and only 64-bit ones can be read", name);
  }
  return {};
}

// Short only at the end of the input.
Result<std::string_view> read_chunk(int fd, std::span<char> buffer, const std::string& name) {
  size_t size = 0;
  while (size < buffer.size()) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(fd, &buffer[size], buffer.size() - size));
    if (count < 0) return system_failure("cannot read {}", name);
    if (count == 0) break;
    size += count;
  }
  return std::string_view(buffer.data(), size);
}

// The unpacked copy. Most of a core is zeros, which become holes.
class Copy {
 public:
  explicit Copy(const std::string& name) : name_(name) {}

  Result<> append(std::string_view bytes) {
    if (!file_) {
      if (auto opened = open(bytes); !opened) return opened;
    }
    static constexpr char kZeros[kHoleBytes] = {};
    const auto is_hole = [&](size_t at) {
      return bytes.substr(at, kHoleBytes) == std::string_view(kZeros, kHoleBytes);
    };
    while (!bytes.empty()) {
      size_t run = 0;
      while (run < bytes.size() && !is_hole(run)) run += kHoleBytes;
      const ssize_t done =
          run == 0 ? ssize_t{kHoleBytes}
                   : pwrite(file_.get(), bytes.data(), std::min(run, bytes.size()), size_);
      if (done <= 0) return no_room();
      size_ += done;
      bytes.remove_prefix(done);
    }
    return {};
  }

  Result<UniqueFd> finish() {
    if (!file_) return failure("{} is cut off before the core begins", name_);
    if (ftruncate(file_.get(), size_) != 0) return no_room();
    return std::move(file_);
  }

 private:
  Result<> open(std::string_view start) {
    if (auto checked = check_start(start, name_); !checked) return checked;
    // /tmp is often memory.
    const char* chosen = std::getenv("TMPDIR");
    directory_ = chosen && *chosen ? chosen : "/var/tmp";
    std::string path = directory_ + "/epitaph-core-XXXXXX";
    file_.reset(mkostemp(path.data(), O_CLOEXEC));
    if (!file_) return no_room();
    unlink(path.c_str());
    return {};
  }

  Error no_room() const {
    return system_failure("cannot unpack {} in {} (TMPDIR names another place)", name_, directory_);
  }

  const std::string& name_;
  std::string directory_;
  UniqueFd file_;
  off_t size_ = 0;
};

class Inflater {
 public:
  bool damaged() const { return damaged_; }

  Result<> inflate(std::string_view packed, Copy& copy) {
    ZSTD_inBuffer in{packed.data(), packed.size(), 0};
    for (bool more = true; more && !damaged_;) {
      ZSTD_outBuffer out{buffer_.data(), buffer_.size(), 0};
      damaged_ = ZSTD_isError(ZSTD_decompressStream(context_.get(), &out, &in));
      more = in.pos < in.size || out.pos == out.size;
      if (out.pos == 0) continue;
      if (auto appended = copy.append({buffer_.data(), out.pos}); !appended) return appended;
    }
    return {};
  }

 private:
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  std::vector<char> buffer_ = std::vector<char>(kChunkBytes);
  bool damaged_ = false;
};

Result<UniqueFd> unpack(int fd, const std::string& name) {
  std::vector<char> buffer(kChunkBytes);
  Copy copy(name);
  std::unique_ptr<Inflater> inflater;
  for (bool first = true;; first = false) {
    const auto chunk = read_chunk(fd, buffer, name);
    if (!chunk) return chunk.error();
    if (first && chunk->starts_with(kZstdMagic)) inflater = std::make_unique<Inflater>();
    if (auto done = inflater ? inflater->inflate(*chunk, copy) : copy.append(*chunk); !done) {
      return done.error();
    }
    if (inflater && inflater->damaged()) return failure("{} holds damaged zstd data", name);
    if (chunk->size() < buffer.size()) return copy.finish();
  }
}

}  // namespace

Result<UniqueFd> seekable_core(UniqueFd fd, const std::string& name) {
  struct stat status{};
  if (fstat(fd.get(), &status) != 0) return system_failure("cannot read {}", name);
  if (!S_ISREG(status.st_mode)) return unpack(fd.get(), name);

  char buffer[sizeof(Elf64_Ehdr)];
  const ssize_t size = pread(fd.get(), buffer, sizeof buffer, 0);
  if (size < 0) return system_failure("cannot read {}", name);
  const std::string_view start(buffer, size);
  if (start.starts_with(kZstdMagic)) return unpack(fd.get(), name);
  if (auto checked = check_start(start, name); !checked) return checked.error();
  return fd;
}

}  // namespace epitaph
