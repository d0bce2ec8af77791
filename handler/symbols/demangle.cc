#include "handler/symbols/demangle.h"

#include <cxxabi.h>

#include <cstring>
#include <memory>
#include <optional>

// libiberty's own header declares basename() in a way that C++ rejects.
extern "C" int rust_demangle_callback(const char* mangled, int options,
                                      void (*append)(const char*, size_t, void*), void* text);

namespace epitaph {
namespace {

// Both the legacy mangling, which is also valid C++, and v0.
std::optional<std::string> from_rust(const std::string& name) {
  // Back-references let a short name stand for gigabytes.
  struct LongEnough {};
  const auto append = [](const char* part, size_t size, void* out) {
    if (static_cast<std::string*>(out)->append(part, size).size() > kMaxNameBytes) {
      throw LongEnough();
    }
  };
  std::string text;
  try {
    if (!rust_demangle_callback(name.c_str(), 0, append, &text)) return std::nullopt;
  } catch (const LongEnough&) {
    text.resize(kMaxNameBytes);
  }
  return text;
}

}  // namespace

std::string demangled(std::string_view name) {
  std::string text(name.substr(0, kMaxNameBytes));
  if (name.starts_with("_R") || name.starts_with("_ZN")) {
    if (auto plain = from_rust(text)) return *std::move(plain);
  }
  if (!name.starts_with("_Z")) return text;
  const std::unique_ptr<char, decltype(&std::free)> plain(
      abi::__cxa_demangle(text.c_str(), nullptr, nullptr, nullptr), std::free);
  if (plain) text.assign(plain.get(), strnlen(plain.get(), kMaxNameBytes));
  return text;
}

}  // namespace epitaph
