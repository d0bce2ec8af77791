#include "handler/process/preload_check.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <optional>

#include "handler/process/log.h"
#include "schema/base/files.h"
#include "schema/base/unique_fd.h"
#include "schema/handoff/messages.h"

namespace epitaph {
namespace {

// The kernel's own limits.
constexpr int kMaxScripts = 4;
constexpr size_t kFirstLineBytes = 256;

constexpr size_t kMaxSegments = 64;
constexpr unsigned kLoaderSeconds = 5;
// Searching a larger program would delay its start.
constexpr off_t kMaxSearchedBytes = 64 << 20;

// The file that execvp would run, or empty.
std::string find_command(const std::string& name) {
  if (name.find('/') != name.npos) return name;
  const char* variable = std::getenv("PATH");
  const std::string path = variable ? variable : "/bin:/usr/bin";
  for (size_t start = 0; start <= path.size();) {
    const size_t end = std::min(path.find(':', start), path.size());
    std::string file = std::filesystem::path(path.substr(start, end - start)) / name;
    std::error_code ignored;
    if (access(file.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(file, ignored)) {
      return file;
    }
    start = end + 1;
  }
  return {};
}

// The text at that offset, up to its first NUL.
std::string text_at(int file, uint64_t offset, size_t limit) {
  std::string text(limit, '\0');
  if (pread(file, text.data(), limit, static_cast<off_t>(offset)) < 0) return {};
  return text.substr(0, text.find('\0'));
}

// Empty for a file that is no script.
std::string interpreter_of(int file) {
  const std::string text = text_at(file, 0, kFirstLineBytes);
  const size_t start = text.find_first_not_of(" \t", 2);
  if (!text.starts_with("#!") || start == text.npos) return {};
  return text.substr(start, text.find_first_of(" \t\n", start) - start);
}

// Empty for a static program, and nothing for a file that is no 64-bit program.
std::optional<std::string> loader_of(int file) {
  Elf64_Ehdr header;
  if (pread(file, &header, sizeof header, 0) != sizeof header ||
      std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
      header.e_phnum > kMaxSegments) {
    return std::nullopt;
  }
  std::array<Elf64_Phdr, kMaxSegments> segments = {};
  const auto size = static_cast<ssize_t>(header.e_phnum * sizeof(Elf64_Phdr));
  if (pread(file, segments.data(), size, static_cast<off_t>(header.e_phoff)) != size) {
    return std::nullopt;
  }
  const auto* const named = std::ranges::find(segments, uint32_t{PT_INTERP}, &Elf64_Phdr::p_type);
  return named == segments.end() ? "" : text_at(file, named->p_offset, PATH_MAX);
}

// glibc's or musl's, which know --list. Anything else might run the program.
bool is_known_loader(const std::filesystem::path& path) {
  const std::string name = path.filename();
  return name.starts_with("ld-") || name.starts_with("ld64.so") || name.starts_with("ld.so");
}

// Every client has the name of this variable in it.
bool may_link_client(int file, off_t size) {
  if (size > kMaxSearchedBytes) return true;
  void* const bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  if (bytes == MAP_FAILED) return true;
  const std::string_view name = handoff::kRunVariable;
  const bool found = memmem(bytes, size, name.data(), name.size()) != nullptr;
  munmap(bytes, size);
  return found;
}

void withdraw_client() {
  const char* list = std::getenv("LD_PRELOAD");
  const char* rest = list ? std::strchr(list, ':') : nullptr;
  if (rest != nullptr) {
    setenv("LD_PRELOAD", rest + 1, 1);
  } else {
    unsetenv("LD_PRELOAD");
  }
}

// What the loader objects to when it loads the program and its libraries. It runs none of them.
std::string complaints_of(const std::string& loader, const std::string& program, bool with_client) {
  std::array<int, 2> ends;
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return {};
  const UniqueFd errors(ends[0]);
  const pid_t pid = fork();
  if (pid == 0) {
    if (!with_client) withdraw_client();
    unsetenv("LD_DEBUG");
    dup2(ends[1], STDERR_FILENO);
    fcntl(STDERR_FILENO, F_SETFD, 0);
    dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    alarm(kLoaderSeconds);
    execl(loader.c_str(), loader.c_str(), "--list", program.c_str(), nullptr);
    _exit(1);
  }
  close(ends[1]);
  const auto text = read_all(errors.get(), 1 << 20);
  if (pid > 0) waitpid(pid, nullptr, 0);
  return text ? *text : "";
}

void check_loader(const std::string& loader, const std::string& path) {
  // The client that came with a dynamic handler loads wherever that handler does.
  const bool is_ours = getauxval(AT_BASE) != 0 &&
                       loader == loader_of(UniqueFd(open("/proc/self/exe", O_RDONLY)).get());
  if (is_ours || !is_known_loader(loader)) return;
  // A link's target, or $ORIGIN would be the link's directory.
  std::error_code ignored;
  const std::string program = std::filesystem::canonical(path, ignored);
  const std::string complaints = complaints_of(loader, program, true);
  if (complaints.empty() || complaints == complaints_of(loader, program, false)) return;
  withdraw_client();
  log_line(fmt::format("{} cannot load the client, so crashes will be recorded without stacks: {}",
                       path, complaints.substr(0, complaints.find('\n'))));
}

}  // namespace

void check_preload(const char* command) {
  std::string path = find_command(command);
  for (int scripts = 0; scripts <= kMaxScripts; ++scripts) {
    struct stat status;
    if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
    if (access(path.c_str(), X_OK) != 0) return;
    const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    const auto loader = loader_of(file.get());
    if (!loader) {
      path = interpreter_of(file.get());
      continue;
    }
    if (!loader->empty()) return check_loader(*loader, path);
    // The client stays in LD_PRELOAD for what it starts. That is all that a static shell is for.
    if (scripts == 0 && !is_known_loader(path) && !may_link_client(file.get(), status.st_size)) {
      log_line(path +
               " is static and loads no client, so its crash will be recorded without stacks");
    }
    return;
  }
}

}  // namespace epitaph
