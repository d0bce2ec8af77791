#include "handler/spool/spool.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <algorithm>
#include <memory>
#include <tuple>

#include "handler/spool/state_directory.h"
#include "schema/base/files.h"

namespace epitaph {
namespace {

std::optional<SpoolEntry> describe(int directory, const std::string& name) {
  struct stat status;
  if (fstatat(directory, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0 ||
      !S_ISREG(status.st_mode)) {
    return std::nullopt;
  }
  return SpoolEntry{name, status.st_ino,
                    status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec,
                    static_cast<uint64_t>(std::max(status.st_size, status.st_blocks * 512))};
}

Result<UniqueFd> take_lock(UniqueFd file, bool wait, const std::string& spool) {
  if (!file || TEMP_FAILURE_RETRY(flock(file.get(), LOCK_EX | (wait ? 0 : LOCK_NB))) != 0) {
    return system_failure("cannot lock {}", spool);
  }
  return file;
}

}  // namespace

std::string report_file_name(std::string_view stem, bool outbound) {
  return fmt::format("{}{}.report", stem, outbound ? ".outbound" : "");
}

Result<Spool> Spool::open(const std::string& state_directory) {
  std::string path = state_directory + "/spool";
  for (const std::string& level : {state_directory, path}) {
    if (auto made = make_state_directory(level); !made) return made.error();
  }
  UniqueFd directory(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory) return system_failure("cannot open {}", path);
  return Spool(std::move(path), std::move(directory));
}

std::vector<SpoolEntry> Spool::list(std::string_view suffix,
                                    const std::string& subdirectory) const {
  std::vector<SpoolEntry> entries;
  const int fd = openat(directory(), subdirectory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(fdopendir(fd), closedir);
  if (!listing) return entries;
  while (const dirent* item = readdir(listing.get())) {
    if (!std::string_view(item->d_name).ends_with(suffix)) continue;
    if (auto entry = describe(fd, item->d_name)) entries.push_back(std::move(*entry));
  }
  std::ranges::sort(entries, {},
                    [](const SpoolEntry& entry) { return std::tie(entry.written_ns, entry.name); });
  return entries;
}

std::optional<SpoolEntry> Spool::find(const std::string& name) const {
  return describe(directory(), name);
}

Result<> Spool::write(const std::string& name, std::string_view bytes) const {
  // Not the pid: writers in different PID namespaces share a spool.
  uint64_t nonce = 0;
  std::ignore = getrandom(&nonce, sizeof nonce, 0);
  const std::string temporary = fmt::format(".{:x}.partial", nonce);
  const UniqueFd file(
      openat(directory(), temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file || !write_all(file.get(), bytes) || fsync(file.get()) != 0 ||
      renameat(directory(), temporary.c_str(), directory(), name.c_str()) != 0 ||
      fsync(directory()) != 0) {
    Error error = system_failure("cannot write to {}", path_);
    unlinkat(directory(), temporary.c_str(), 0);
    return error;
  }
  return {};
}

Result<UniqueFd> Spool::lock(std::string_view name, bool wait) const {
  const std::string file = fmt::format(".{}.lock", name);
  return take_lock(
      UniqueFd(openat(directory(), file.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0600)), wait,
      path_);
}

// On the directory itself, so that it can be had on a full disk.
Result<UniqueFd> Spool::lock_names() const {
  return take_lock(UniqueFd(openat(directory(), ".", O_RDONLY | O_CLOEXEC)), true, path_);
}

bool Spool::unchanged(const SpoolEntry& entry) const {
  const auto now = find(entry.name);
  return now && now->inode == entry.inode && now->written_ns == entry.written_ns;
}

void Spool::quarantine(const SpoolEntry& entry, std::string_view why) const {
  const std::string name = "rejected/" + entry.name;
  mkdirat(directory(), "rejected", 0700);
  if (renameat(directory(), entry.name.c_str(), directory(), name.c_str()) == 0) {
    std::ignore = write(name + ".why", fmt::format("{}\n", why));
  }
}

}  // namespace epitaph
