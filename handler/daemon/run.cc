#include "handler/daemon/run.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <cstdlib>

#include "handler/daemon/command.h"
#include "handler/daemon/daemon.h"
#include "handler/daemon/listener.h"
#include "handler/daemon/process_table.h"
#include "handler/process/installation.h"
#include "handler/process/log.h"
#include "handler/process/preload_check.h"
#include "handler/spool/filing.h"

namespace epitaph {
namespace {

// As a shell has them.
constexpr int kNotExecutable = 126;
constexpr int kNotFound = 127;

void add_to_list(const char* variable, const std::string& entry) {
  const char* before = std::getenv(variable);
  const bool empty = before == nullptr || *before == '\0';
  setenv(variable, (empty ? entry : entry + ':' + before).c_str(), 1);
}

Result<UniqueFd> listen_for_clients() {
  const std::string name = "@epitaph-" + new_report_id();
  auto listener = listen_on(name);
  if (!listener) return listener;
  if (auto preloaded = preload_client(); !preloaded) return preloaded.error();
  setenv(handoff::kRunVariable, name.c_str(), 1);
  return listener;
}

// Whoever reads the command's output sees its end only when we hold no copy either.
void let_go_of_descriptors(UniqueFd& kept) {
  constexpr int kFirstFree = STDERR_FILENO + 1;
  if (kept && kept.get() != kFirstFree) kept.reset(dup3(kept.get(), kFirstFree, O_CLOEXEC));
  closefrom(kept ? kFirstFree + 1 : kFirstFree);
  const int null = open("/dev/null", O_RDWR);
  dup2(null, STDIN_FILENO);
  dup2(null, STDOUT_FILENO);
  if (fcntl(STDERR_FILENO, F_GETFD) < 0) dup2(null, STDERR_FILENO);
  if (null > STDERR_FILENO) close(null);
}

// For the processes that the command has left behind. Whoever started us waits no longer.
[[noreturn]] void stay_in_background(Daemon& daemon, const HandlerSettings& settings) {
  setsid();
  dup2(STDOUT_FILENO, STDERR_FILENO);
  log_to_file(settings.directory);
  daemon.run_until([&] { return !daemon.has_clients(); });
  daemon.finish(false);
  _exit(0);
}

}  // namespace

Result<> preload_client() {
  const auto library = client_library();
  if (!library) return library.error();
  if (library->find_first_of(":;") != std::string::npos) {
    return failure("the loader cannot preload {}, whose path has a colon or semicolon", *library);
  }
  // LD_PRELOAD is split at spaces too, and LD_LIBRARY_PATH is not.
  const size_t slash = library->rfind('/');
  const bool spaced = library->find(' ') != std::string::npos;
  if (spaced) add_to_list("LD_LIBRARY_PATH", library->substr(0, slash));
  add_to_list("LD_PRELOAD", spaced ? library->substr(slash + 1) : *library);
  // Or a program built with GCC's AddressSanitizer would refuse to start.
  add_to_list("ASAN_OPTIONS", "verify_asan_link_order=0");
  return {};
}

int run_command(const HandlerSettings& settings, std::span<char* const> arguments,
                const std::string& token) {
  const InheritedSignals signals = take_over_signals();
  auto listening = listen_for_clients();
  if (!listening) log_line(listening.error().message + "; crashes will be recorded without stacks");
  UniqueFd listener = listening ? *std::move(listening) : UniqueFd();
  if (listener) check_preload(arguments[0]);
  auto started = Command::start(arguments, signals);
  if (!started) {
    const Error& error = started.error();
    log_line(error.message);
    return W_EXITCODE(error.system_code == ENOENT ? kNotFound : kNotExecutable, 0);
  }
  Command& command = *started;
  let_go_of_descriptors(listener);
  // The uploader is not to be our client.
  unsetenv("LD_PRELOAD");
  if (!token.empty()) setenv("EPITAPH_TOKEN", token.c_str(), 1);

  std::optional<GroupWitness> witness(std::in_place);
  Daemon daemon(settings, {.on_signal =
                               [&](const auto& signal) {
                                 const bool lacks = witness && command.lacks(signal, *witness);
                                 const auto pass_on = [&, signal, lacks] {
                                   if (witness) command.forward(signal, lacks);
                                 };
                                 if (signal.ssi_signo != SIGTERM) return pass_on();
                                 daemon.child_told_to_stop(pass_on);
                               },
                           .on_child =
                               [&](pid_t pid, int status) {
                                 command.note_child(pid, status);
                                 if (witness && !WIFSTOPPED(status)) witness->reaped(pid);
                               }});
  daemon.watch_child(Client::for_child(command.pid(), arguments));
  daemon.listen(std::move(listener));
  daemon.run_until([&] { return command.status().has_value(); });
  witness.reset();
  // systemd, too, ends all of a unit's processes when its main one has ended.
  daemon.finish(std::getenv("INVOCATION_ID") != nullptr || in_container());
  if (getpid() != 1 && daemon.has_clients()) {
    const pid_t pid = daemon.fork_into_background();
    if (pid == 0) stay_in_background(daemon, settings);
    if (pid > 0) end_like(*command.status());
  }
  return *command.status();
}

}  // namespace epitaph
