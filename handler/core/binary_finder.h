#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "handler/core/dump.h"
#include "handler/symbols/elf_headers.h"

namespace epitaph {

// A file on this machine that stands for one that a dump names.
struct Binary {
  std::string path;
  ElfHeaders headers;  // as if it were loaded at address 0
};

// Looks for a dump's binaries, and keeps account of those that it could not find or vouch for.
class BinaryFinder {
 public:
  struct Wanted {
    std::string_view path;
    std::string build_id;  // empty when the dump has none for it
    bool is_program = false;
    // What else the dump knows of it, if anything.
    std::function<bool(const ElfHeaders&)> fits;
    // Whether it may have been no ELF file at all, so that not finding one is no loss.
    bool doubtful = false;
  };

  BinaryFinder(Cpu cpu, const FileHints& hints) : cpu_(cpu), hints_(hints) {}

  std::optional<Binary> find(const Wanted& wanted);
  // A file that has no build id to check.
  std::optional<std::string> find_data(std::string_view path) const;

  // Why the program that the user named cannot be used, if so.
  const std::optional<Error>& error() const { return error_; }
  std::vector<Lack> lacks() const;

 private:
  std::vector<std::string> candidates(const Wanted& wanted) const;
  Result<Binary> examine(const std::string& path, const Wanted& wanted) const;
  std::string in_sysroot(std::string_view path) const;

  Cpu cpu_;
  const FileHints& hints_;
  std::optional<Error> error_;
  std::vector<Lack> lacks_;
  size_t unproven_ = 0;
};

}  // namespace epitaph
