#include "client/setup/settings.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/safe/link.h"
#include "client/safe/system.h"

namespace epitaph::client {
namespace {

constexpr unsigned kDefaultTimeoutMs = 20'000;
constexpr unsigned kLongestTimeoutMs = 3'600'000;

// The environment of a set-user-ID program must not choose who reads its memory.
const char* option_or_variable(const char* option, const char* variable) {
  const char* value = option != nullptr ? option : secure_getenv(variable);
  return value != nullptr && *value != '\0' ? value : nullptr;
}

// For the life of the process, since a program may overwrite its environment.
[[gnu::noinline]] const char* kept(const char* value, const char* prefix = "",
                                   const char* directory = "") {
  char* copy = nullptr;
  const char* slash = *directory != '\0' ? "/" : "";
  return value != nullptr && asprintf(&copy, "%s%s%s%s", prefix, directory, slash, value) >= 0
             ? copy
             : nullptr;
}

// The path stays right when the program changes its directory.
const char* kept_path(const char* path, const char* prefix = "") {
  char directory[PATH_MAX];
  directory[0] = '\0';
  if (path != nullptr && *path != '/') sys(SYS_getcwd, directory, sizeof directory);
  return kept(path, prefix, directory);
}

// Null when the client is linked into the program.
const char* library_path() {
  Dl_info library{};
  Dl_info program{};
  if (dladdr(&settings, &library) == 0) return nullptr;
  dladdr(reinterpret_cast<void*>(getauxval(AT_PHDR)), &program);
  return library.dli_fbase != program.dli_fbase ? library.dli_fname : nullptr;
}

const char* file_name_in(const char* path) {
  const char* name = path;
  while (*path != '\0') {
    if (*path++ == '/') name = path;
  }
  return name;
}

const char* handler_in(const char* directory, long size, const char* then) {
  char* path = nullptr;
  if (*directory != '/' ||
      asprintf(&path, "%.*s%sepitaph", static_cast<int>(size), directory, then) < 0)
    return nullptr;
  struct stat file{};
  sys(SYS_newfstatat, AT_FDCWD, path, &file, 0);
  if (S_ISREG(file.st_mode)) return path;
  free(path);
  return nullptr;
}

const char* find_handler() {
  const char* library = library_path();
  char real[PATH_MAX];
  if (realpath(library != nullptr ? library : "/proc/self/exe", real) != nullptr) {
    static constexpr char kPlaces[][12] = {"../bin/", "", "../../bin/"};
    for (const char* place : kPlaces) {
      if (const char* found = handler_in(real, file_name_in(real) - real, place)) return found;
    }
  }
  const char* start = secure_getenv("PATH");
  for (const char* end = start; end != nullptr; ++end) {
    if (*end != ':' && *end != '\0') continue;
    const char* found = handler_in(start, end - start, "/");
    if (found != nullptr || *end == '\0') return found;
    start = end + 1;
  }
  return nullptr;
}

bool take_label(const char*& label, const char* option) {
  if (option == nullptr || (label != nullptr && strcmp(label, option) == 0)) return false;
  label = kept(option);
  return true;
}

}  // namespace

bool read_settings(const epitaph_options& options) {
  if (settings.timeout_ms == 0) {
    settings = {
        .run_socket = kept(option_or_variable(nullptr, handoff::kRunVariable)),
        .socket = kept(option_or_variable(options.socket, "EPITAPH_SOCKET")),
        .handler = kept_path(option_or_variable(options.handler, "EPITAPH_HANDLER")),
        .directory =
            kept_path(option_or_variable(options.directory, "EPITAPH_DIR"), "EPITAPH_DIR="),
        .server = kept(option_or_variable(options.server, "EPITAPH_SERVER"), "EPITAPH_SERVER="),
        .service = kept(option_or_variable(nullptr, "EPITAPH_SERVICE")),
        .release = kept(option_or_variable(nullptr, "EPITAPH_RELEASE")),
        .timeout_ms = parse_timeout(option_or_variable(nullptr, "EPITAPH_TIMEOUT_MS"))};
    if (settings.timeout_ms == 0) settings.timeout_ms = kDefaultTimeoutMs;
    if (settings.handler == nullptr && settings.socket == nullptr)
      settings.handler = find_handler();
  }
  if (options.timeout_ms != 0) settings.timeout_ms = at_most(options.timeout_ms, kLongestTimeoutMs);
  const bool new_service = take_label(settings.service, options.service);
  return take_label(settings.release, options.release) || new_service;
}

unsigned parse_timeout(const char* text) {
  if (text == nullptr) return 0;
  unsigned ms = 0;
  const char* end = text;
  for (; *end >= '0' && *end <= '9'; ++end) ms = at_most(ms * 10 + *end - '0', kLongestTimeoutMs);
  if (*end == '\0' && ms != 0) return ms;
  dprintf(STDERR_FILENO, "epitaph: ignored the timeout %s: expected milliseconds\n", text);
  return 0;
}

bool preloaded() {
  const char* list = secure_getenv("LD_PRELOAD");
  const char* library = list != nullptr ? library_path() : nullptr;
  for (; library != nullptr && *list != '\0'; ++list) {
    if (starts_with(list, file_name_in(library))) return true;
  }
  return false;
}

}  // namespace epitaph::client
