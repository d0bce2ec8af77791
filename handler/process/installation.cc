#include "handler/process/installation.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <filesystem>

namespace epitaph {

std::string own_program() {
  std::error_code error;
  const auto path = std::filesystem::read_symlink("/proc/self/exe", error);
  if (!error) return path;
  return std::filesystem::canonical(reinterpret_cast<const char*>(getauxval(AT_EXECFN)), error);
}

std::string sibling_program(const std::string& name) {
  return std::filesystem::path(own_program()).replace_filename(name);
}

Result<std::string> client_library() {
  const std::filesystem::path programs = std::filesystem::path(own_program()).parent_path();
  for (const char* directory : {"../lib", EPITAPH_LIBRARY_DIRECTORY, "."}) {
    std::string path = (programs / directory / "libepitaph.so").lexically_normal();
    if (access(path.c_str(), R_OK) == 0) return path;
  }
  return failure("libepitaph.so is neither in {0} nor in {0}/../lib", programs.string());
}

}  // namespace epitaph
