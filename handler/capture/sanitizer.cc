#include "handler/capture/sanitizer.h"

namespace epitaph {
namespace {

constexpr std::string_view kCurrentError = "_ZN6__asan19ScopedInErrorReport14current_error_E";
// Every sort of error starts with its kind, a score, and the words that sum it up.
constexpr uint64_t kWordsOffset = 12;
constexpr size_t kLongestWords = 100;

}  // namespace

std::string sanitizer_finding(Target& target, Modules& modules) {
  for (const Module* module : modules.all()) {
    const std::string_view name = module->file_name();
    const bool may_have_runtime = name.find("asan") != name.npos || name.find(".so") == name.npos;
    if (!may_have_runtime || !modules.find_export(*module, "__asan_report_present")) continue;
    const auto error = modules.find_symbol(*module, kCurrentError);
    if (!error) continue;
    const std::string words =
        target.memory().read_string(*error + kWordsOffset, kLongestWords).value_or("");
    if (!words.empty() &&
        words.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") == words.npos) {
      return "AddressSanitizer: " + words;
    }
  }
  return {};
}

}  // namespace epitaph
