#include "handler/worker/service_name.h"

#include <algorithm>
#include <array>

namespace epitaph {
namespace {

using namespace std::string_view_literals;

// The launcher's options whose value is the next argument.
constexpr std::array kTakesValue = {"-cp"sv,
                                    "-classpath"sv,
                                    "--class-path"sv,
                                    "-p"sv,
                                    "--module-path"sv,
                                    "--add-modules"sv,
                                    "--upgrade-module-path"sv,
                                    "--add-opens"sv,
                                    "--add-exports"sv,
                                    "--add-reads"sv,
                                    "--patch-module"sv,
                                    "--limit-modules"sv,
                                    "--source"sv,
                                    "--enable-native-access"sv};

struct Interpreter {
  std::string_view name;  // without its version
  std::string_view flags;
};
constexpr std::array<Interpreter, 8> kInterpreters = {{{"sh", "euvx"},
                                                       {"dash", "euvx"},
                                                       {"bash", "euvx"},
                                                       {"python", "BEIOsu"},
                                                       {"ruby", "w"},
                                                       {"perl", "Tw"},
                                                       {"node", ""},
                                                       {"php", ""}}};

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view take_argument(std::string_view& arguments) {
  const std::string_view argument = arguments.substr(0, arguments.find('\0'));
  arguments.remove_prefix(std::min(argument.size() + 1, arguments.size()));
  return argument;
}

// Empty when it may be in an @argfile, where any later argument could be the application's secret.
std::string_view java_main(std::string_view arguments) {
  take_argument(arguments);
  while (!arguments.empty()) {
    const std::string_view argument = take_argument(arguments);
    if (argument.starts_with('@')) break;
    if (argument.starts_with("--module=")) return argument.substr(argument.find('=') + 1);
    if (!argument.starts_with('-')) return argument;
    if (std::ranges::count(kTakesValue, argument) > 0) take_argument(arguments);
  }
  return {};
}

// Empty unless it comes after nothing but flags that take no value. Any other argument could be
// code.
std::string_view script_of(std::string_view interpreter, std::string_view arguments) {
  interpreter = interpreter.substr(0, interpreter.find_first_of("0123456789"));
  const auto* known = std::ranges::find(kInterpreters, interpreter, &Interpreter::name);
  if (known == kInterpreters.end()) return {};
  take_argument(arguments);
  while (!arguments.empty()) {
    const std::string_view argument = take_argument(arguments);
    if (!argument.starts_with('-')) return base_name(argument);
    if (argument == "-m" && interpreter == "python") return take_argument(arguments);
    if (argument == "-" || argument.find_first_not_of(known->flags, 1) != argument.npos) break;
  }
  return {};
}

// One file may be a family of programs: Debian's redis-server is a link to redis-check-rdb.
std::string_view name_in_family(std::string_view file, std::string_view arguments) {
  const std::string_view called = base_name(arguments.substr(0, arguments.find_first_of(" \0"sv)));
  const std::string_view family = file.substr(0, file.find('-') + 1);
  return !family.empty() && called.starts_with(family) ? called : file;
}

}  // namespace

std::string default_service(const ProcessFacts& facts, std::string_view vm_command) {
  std::string_view arguments = facts.arguments;
  std::string_view name =
      base_name(facts.executable.empty() ? take_argument(arguments) : facts.executable);
  if (name == "java") {
    std::string_view main = java_main(facts.arguments);
    if (main.empty()) main = vm_command.substr(0, vm_command.find(' '));
    if (!main.empty()) name = base_name(main);
    if (name.ends_with(".jar") || name.ends_with(".war")) name.remove_suffix(4);
  } else {
    const std::string_view script = script_of(name, facts.arguments);
    name = script.empty() ? name_in_family(name, facts.arguments) : script;
  }
  return std::string(name.empty() ? "unknown" : name);
}

}  // namespace epitaph
