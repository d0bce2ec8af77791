#include <CLI/CLI.hpp>
#include <cstdlib>
#include <string_view>

#include "handler/cli/check_command.h"
#include "handler/cli/handler_options.h"
#include "handler/cli/snapshot_command.h"
#include "handler/cli/stack_command.h"
#include "handler/daemon/command.h"
#include "handler/daemon/group_witness.h"
#include "handler/daemon/run.h"
#include "handler/daemon/serve.h"
#include "handler/process/log.h"

namespace epitaph {
namespace {

constexpr int kUsageError = 2;

constexpr const char* kExamples = R"(
Examples:
  epitaph run java -jar shop.jar                   run a program, and report its death
  crashctl show --last                             read the report
  epitaph serve --socket /run/epitaph/socket       handle many processes
  epitaph stack 4711                               print every thread of a running process
  epitaph snapshot                                 have the sidecar file a running service's stacks
  epitaph check                                    try the whole path with a test crash)";

constexpr const char* kRunExamples = R"(
Options end at COMMAND. It ends as COMMAND ends, once any report is on disk.

Examples:
  epitaph run java -jar shop.jar
  epitaph run --service ledger --server crashes.example.com:7450 -- ./ledgerd --port 80)";

constexpr const char* kServeExamples = R"(
Examples:
  epitaph serve --socket /run/epitaph/socket
  EPITAPH_SOCKET=/run/epitaph/socket java -agentpath:/usr/lib/libepitaph.so -jar shop.jar)";

constexpr const char* kStackExamples = R"(
Examples:
  epitaph stack 4711
  epitaph stack core.4711 --exe ./ledgerd --json
  coredumpctl dump ledgerd | epitaph stack - --save)";

constexpr const char* kSnapshotExamples = R"(
It ends once the report is filed, and prints its id.

Examples:
  epitaph snapshot --socket /run/epitaph/socket
  epitaph snapshot checkout)";

constexpr const char* kCheckExamples = R"(
Run it as the application's user, with the application's environment.

Examples:
  epitaph check
  epitaph check --server crashes.example.com:7450 --token-file /etc/epitaph/token
  epitaph check --socket /run/epitaph/socket)";

// A flag becomes its variable, which the client and the uploader then see too.
void add_options(CLI::App& command, std::span<const HandlerOption> options) {
  for (const HandlerOption& option : options) {
    const auto set = [&](const std::string& value) { setenv(option.variable, value.c_str(), 1); };
    command.add_option_function<std::string>(option.flag, set, option.help)
        ->option_text(fmt::format("{} ({})", option.value_name, option.variable));
  }
}

void add_stack_options(CLI::App& command, StackOptions& options) {
  command.add_option("target", options.target, "A pid, a core file, or - for a core on stdin")
      ->required();
  command.add_flag("--json", options.json, "Print JSON");
  command.add_flag("--memory", options.memory, "Also say what fills the memory and the Java heap");
  command.add_option("--exe", options.exe, "The core's program, if it has moved")
      ->option_text("FILE");
  command.add_option("--sysroot", options.sysroot, "Where the core's files are")
      ->option_text("DIR");
  command.add_flag("--save", options.save, "Also file the report, for crashctl");
  command.add_flag("--debugger", options.debugger)->group("");
  add_options(command, report_options());
}

// A handler that a program depends on does not refuse to run over a bad limit.
HandlerSettings lenient_settings() {
  std::vector<std::string> problems;
  HandlerSettings settings = read_settings(problems);
  std::ranges::for_each(problems, log_line);
  return settings;
}

[[noreturn]] void run(std::span<char* const> command, bool has_token_flag) {
  const std::string token = has_token_flag ? variable("EPITAPH_TOKEN") : "";
  if (has_token_flag) unsetenv("EPITAPH_TOKEN");
  HandlerSettings settings = lenient_settings();
  settings.announce = isatty(STDERR_FILENO) != 0;
  end_like(run_command(settings, command, token));
}

// Where the command of `epitaph run` starts. Each of run's options but --help takes a value.
size_t command_start(std::span<char* const> arguments) {
  size_t at = 2;
  while (at < arguments.size() && arguments[at][0] == '-') {
    const std::string_view option = arguments[at++];
    if (option == "--") break;
    if (option != "-h" && option != "--help" && option.find('=') == option.npos) ++at;
  }
  return std::min(at, arguments.size());
}

int parse_and_run(int argc, char** argv) {
  if (argc == 2 && argv[1] == std::string_view(kWitnessName)) bear_witness();
  // The parser never sees the command's own words.
  const bool runs = argc > 1 && argv[1] == std::string_view("run");
  const size_t own_words = runs ? command_start(std::span(argv, argc)) : argc;
  const auto command = std::span(argv, argc + 1).subspan(own_words);
  const bool has_command = command.size() > 1;

  CLI::App app("Epitaph reports every death of a JVM or a native program.", "epitaph");
  app.set_version_flag("--version", "epitaph " EPITAPH_VERSION);
  app.require_subcommand(0, 1)->footer(kExamples);
  app.get_formatter()->column_width(48);

  CLI::App& run_app = *app.add_subcommand("run", "Run a command under a handler");
  run_app.footer(kRunExamples)->add_option("COMMAND")->description("The program and its arguments");

  CLI::App& serve_app = *app.add_subcommand("serve", "Be a sidecar, or a host's daemon");
  int connection = -1;
  serve_app.footer(kServeExamples)->add_option("--fd", connection)->group("");

  CLI::App& stack_app = *app.add_subcommand("stack", "Print the stacks of a process or a core");
  StackOptions stack;
  add_stack_options(*stack_app.footer(kStackExamples), stack);

  CLI::App& snapshot_app =
      *app.add_subcommand("snapshot", "Ask a sidecar for a report of a running client");
  std::string target;
  snapshot_app.footer(kSnapshotExamples)
      ->add_option("target", target,
                   "A service or a pid; by default the only one, or the only JVM");

  CLI::App& check_app = *app.add_subcommand("check", "Try the whole path with a test crash");
  bool crash = false;
  check_app.footer(kCheckExamples)->add_flag("--crash", crash)->group("");

  for (CLI::App* handler : {&serve_app, &check_app, &snapshot_app})
    add_options(*handler, socket_options());
  for (CLI::App* handler : {&run_app, &serve_app, &check_app}) {
    add_options(*handler, report_options());
    add_options(*handler, delivery_options());
  }
  try {
    app.parse(static_cast<int>(own_words), argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }

  if (has_command) run(command, run_app.count("--token") > 0);
  if (runs) {
    log_line("name the command to run, as in: epitaph run java -jar shop.jar");
    return kUsageError;
  }
  if (crash) test_crash();
  if (snapshot_app.parsed()) return snapshot_command(target);
  if (connection >= 0) return serve_connection(lenient_settings(), connection);

  std::vector<std::string> problems;
  const HandlerSettings settings = read_settings(problems);
  std::ranges::for_each(problems, log_line);
  if (!problems.empty()) return kUsageError;
  if (serve_app.parsed()) return serve_socket(settings, variable("EPITAPH_SOCKET"));
  if (check_app.parsed()) return check_command(settings);
  if (stack_app.parsed()) return stack_command(stack);
  fmt::print(stderr, "{}", app.help());
  return kUsageError;
}

}  // namespace
}  // namespace epitaph

int main(int argc, char** argv) { return epitaph::parse_and_run(argc, argv); }
