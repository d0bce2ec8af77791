#include "client/setup/settings.h"

#include <dlfcn.h>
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
const char* kept(const char* value, const char* prefix = "") {
  char* copy = nullptr;
  return value != nullptr && asprintf(&copy, "%s%s", prefix, value) >= 0 ? copy : nullptr;
}

// The path stays right when the program changes its directory.
const char* kept_path(const char* path, const char* prefix = "") {
  char directory[PATH_MAX];
  char* copy = nullptr;
  if (path == nullptr || *path == '/' || !getcwd(directory, sizeof directory)) {
    return kept(path, prefix);
  }
  return asprintf(&copy, "%s%s/%s", prefix, directory, path) >= 0 ? copy : nullptr;
}

// Null when the client is linked into the program.
const char* library_path() {
  Dl_info library{};
  Dl_info program{};
  if (dladdr(&settings, &library) == 0) return nullptr;
  dladdr(reinterpret_cast<void*>(getauxval(AT_PHDR)), &program);
  return library.dli_fbase != program.dli_fbase ? library.dli_fname : nullptr;
}

const char* handler_in(const char* directory, size_t size, const char* then) {
  char path[PATH_MAX];
  const int length =
      snprintf(path, sizeof path, "%.*s%s/epitaph", static_cast<int>(size), directory, then);
  // A directory has this permission too.
  struct stat file;
  const bool found = length < PATH_MAX && stat(path, &file) == 0 && S_ISREG(file.st_mode) &&
                     access(path, X_OK) == 0;
  return found ? kept_path(path) : nullptr;
}

const char* find_handler() {
  const char* library = library_path();
  char real[PATH_MAX];
  if (realpath(library != nullptr ? library : "/proc/self/exe", real) != nullptr) {
    static constexpr char kPlaces[][12] = {"/../bin", "", "/../../bin"};
    for (const char* place : kPlaces) {
      if (const char* found = handler_in(real, strrchr(real, '/') - real, place)) return found;
    }
  }
  for (const char* path = secure_getenv("PATH"); path != nullptr && *path != '\0';) {
    const size_t size = strcspn(path, ":");
    if (const char* found = *path == '/' ? handler_in(path, size, "") : nullptr) return found;
    path += size + (path[size] == ':');
  }
  return nullptr;
}

unsigned timeout_from_environment() {
  const char* text = option_or_variable(nullptr, "EPITAPH_TIMEOUT_MS");
  if (text == nullptr) return kDefaultTimeoutMs;
  if (const unsigned ms = parse_timeout(text); ms != 0) return ms;
  complain("EPITAPH_TIMEOUT_MS is not a number from 1 to 3600000: %s", text);
  return kDefaultTimeoutMs;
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
        .timeout_ms = timeout_from_environment()};
    if (settings.handler == nullptr && settings.socket == nullptr)
      settings.handler = find_handler();
  }
  if (options.timeout_ms != 0) settings.timeout_ms = at_most(options.timeout_ms, kLongestTimeoutMs);
  const bool new_service = take_label(settings.service, options.service);
  return take_label(settings.release, options.release) || new_service;
}

unsigned parse_timeout(const char* text) {
  char* end = nullptr;
  const unsigned long ms = strtoul(text, &end, 10);
  return *end == '\0' && ms <= kLongestTimeoutMs ? ms : 0;
}

bool preloaded() {
  const char* list = secure_getenv("LD_PRELOAD");
  const char* library = list != nullptr ? library_path() : nullptr;
  if (library == nullptr) return false;
  const char* slash = strrchr(library, '/');
  return strstr(list, slash != nullptr ? slash + 1 : library) != nullptr;
}

void complain(const char* format, ...) {
  char line[512] = "epitaph: ";
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(line + strlen(line), sizeof line - strlen(line) - 1, format, arguments);
  va_end(arguments);
  size_t size = strlen(line);
  line[size++] = '\n';
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line, size);
}

}  // namespace epitaph::client
