#include "schema/redact/hs_err_filter.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdint>

#include "schema/redact/names.h"
#include "schema/text/text.h"

namespace epitaph::redaction {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kRemoved = "<removed by Epitaph>";
constexpr size_t kNowhere = std::string_view::npos;

enum class Section { kOther, kRegisters, kRegisterTargets, kMemory, kInstructions, kEnvironment };

struct Heading {
  std::string_view start;
  Section section;
};

// Their order differs between versions, and any may be missing.
constexpr std::array kHeadings = std::to_array<Heading>({
    {"Registers:", Section::kRegisters},
    {"Register to memory mapping:", Section::kRegisterTargets},
    {"Top of Stack:", Section::kMemory},
    {"Stack slot to memory mapping:", Section::kMemory},
    {"Lock stack of current Java thread", Section::kMemory},
    {"Instructions:", Section::kInstructions},
    {"Environment Variables:", Section::kEnvironment},
    {"---------------  ", Section::kOther},
    {"# A fatal error has been", Section::kOther},
    {"Stack: [", Section::kOther},
    {"Native frames:", Section::kOther},
    {"Java frames:", Section::kOther},
    {"siginfo:", Section::kOther},
    {"VM_Operation (", Section::kOther},
    {"Current CompileTask:", Section::kOther},
    {"Active Locale:", Section::kOther},
    {"Signal Handlers:", Section::kOther},
    {"END.", Section::kOther},
});

bool is_hex(char c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F');
}

// "0x00007fa395e9c7a0:   00000000241dab80 ..."
bool is_dump(std::string_view line) {
  line = trimmed(line);
  if (!line.starts_with("0x")) return false;
  const std::string_view rest(std::find_if_not(line.begin() + 2, line.end(), is_hex), line.end());
  return rest.starts_with(":   ");
}

// The name in "R8 =0x1 ...", or nothing.
std::string_view register_name(std::string_view line) {
  constexpr size_t kLongest = 8;
  const size_t sign = line.substr(0, kLongest + 1).find('=');
  const std::string_view name = trimmed(line.substr(0, sign == kNowhere ? 0 : sign));
  return std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c); }) ? name : "";
}

// XMM[0], v12, f3 and their like carry whatever was last copied.
bool is_general_register(std::string_view name) {
  const std::string kind = lower_case(name.substr(0, name.find_first_of("0123456789")));
  return !name.empty() && !kind.ends_with("mm") && kind != "v" && kind != "q" && kind != "f" &&
         kind != "vsr";
}

// No pointer has seven printable bytes, and few numbers have.
bool spells_text(std::string_view digits) {
  uint64_t value = 0;
  std::from_chars(digits.begin(), digits.end(), value, 16);
  int printable = 0;
  for (; value != 0; value >>= 8) printable += (value & 0xff) >= ' ' && (value & 0xff) <= '~';
  return printable >= 7;
}

std::string without_text_in_words(std::string_view line) {
  constexpr size_t kDigits = 16;
  std::string out(line);
  for (size_t at = 0; (at = line.find("0x", at)) != kNowhere;) {
    at += 2;
    const std::string_view digits = line.substr(at, kDigits);
    if (digits.size() == kDigits && spells_text(digits)) out.replace(at, kDigits, kDigits, '*');
  }
  return out;
}

class Filter {
 public:
  std::string run(std::string_view log) && {
    out_.reserve(log.size());
    while (!log.empty()) take(take_line(log));
    return std::move(out_);
  }

 private:
  void keep(std::string_view line) {
    out_.append(line) += '\n';
    noted_ = noted_ && line.empty();
  }

  void remove() {
    if (!noted_) keep(kRemoved);
    noted_ = true;
  }

  void take(std::string_view line) {
    const std::string_view content = trimmed(line);
    // A stray jump can put the pc in data, and the log then dumps that as instructions.
    if (previous_ == "# Problematic frame:") pc_in_code_ = !content.starts_with("# C ");
    const auto* heading = std::ranges::find_if(kHeadings, [&](const Heading& each) {
      return content.starts_with(each.start[0]) && content.starts_with(each.start);
    });
    if (heading != kHeadings.end()) {
      section_ = heading->section;
      keep(without_text_in_words(line));
    } else if (content.empty() || content == kRemoved) {
      if (content.empty() && !out_.ends_with("\n\n")) keep("");
      if (!content.empty()) remove();
    } else {
      take_content(line);
    }
    previous_ = content;
  }

  void take_content(std::string_view line) {
    switch (section_) {
      case Section::kRegisters:
        return is_general_register(register_name(line)) ? keep(without_text_in_words(line))
                                                        : remove();
      case Section::kRegisterTargets:
        return take_register_target(line);
      case Section::kMemory:
        return remove();
      case Section::kInstructions:
        return pc_in_code_ ? take_other(line, true) : remove();
      case Section::kEnvironment:
        return is_allowed_variable(line.substr(0, line.find('='))) ? keep(line) : remove();
      case Section::kOther:
        return take_other(line, false);
    }
  }

  // Keeps what each register points at, but not what is stored there.
  void take_register_target(std::string_view line) {
    const bool names_class = previous_.ends_with("is an oop") && !trimmed(line).starts_with('-');
    if (register_name(line).empty() && !names_class) return remove();
    constexpr std::string_view kReadable = "unknown readable memory";
    const size_t readable = line.find(kReadable);
    if (readable != kNowhere) line = line.substr(0, readable + kReadable.size());
    keep(without_text_in_words(line.substr(0, line.find('"'))));
  }

  void take_other(std::string_view line, bool is_code) {
    // Objects are printed in other places too, such as among a compiled method's constants.
    if ((!is_code && is_dump(line)) || line.starts_with(" - string:")) return remove();
    const size_t constant = line.find("} = \"");
    keep(constant == kNowhere ? line : line.substr(0, constant + 1));
  }

  std::string out_;
  std::string_view previous_;
  Section section_ = Section::kOther;
  bool pc_in_code_ = false;
  bool noted_ = false;  // the last line with content says that something was removed
};

}  // namespace

std::string without_memory(std::string_view log) { return Filter().run(log); }

}  // namespace epitaph::redaction
