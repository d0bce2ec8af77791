#include "handler/daemon/group_witness.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "handler/daemon/process_table.h"
#include "handler/daemon/signals.h"
#include "handler/process/fork.h"
#include "handler/process/installation.h"
#include "schema/base/deadline.h"

namespace epitaph {
namespace {

using namespace std::chrono_literals;

// A signal that it got alone must not stand for a later one.
constexpr auto kMemory = 2s;
// It may have been stopped with the group, and not continued with us.
constexpr int kAnswerMs = 2000;

// Or `pkill epitaph` would look like a signal to the group, and never reach the command.
void change_name() {
  prctl(PR_SET_NAME, kWitnessName);
  const std::span<char> arguments = own_arguments();
  std::ranges::fill(arguments, '\0');
  if (!arguments.empty())
    std::string_view(kWitnessName).copy(arguments.data(), arguments.size() - 1);
}

struct Heard {
  uint32_t sender = 0;
  uint32_t count = 0;
  Deadline forgotten = Deadline::after(0s);

  bool from(uint32_t pid) const { return count > 0 && sender == pid && !forgotten.passed(); }
};

// Through the loader, since pidof and killall know a process by its executable too.
[[noreturn]] void become_witness(int channel) {
  fcntl(channel, F_SETFD, 0);
  if (Dl_info loader{}; dladdr(reinterpret_cast<void*>(getauxval(AT_BASE)), &loader) != 0) {
    execl(loader.dli_fname, kWitnessName, own_program().c_str(), kWitnessName, nullptr);
  }
  // A static handler has no loader, and the archive has a program for this.
  execl(sibling_program("../libexec/signal-witness").c_str(), kWitnessName, nullptr);
  bear_witness();
}

}  // namespace

void bear_witness() {
  const int channel = kForksChannel;
  close(STDERR_FILENO);
  change_name();
  const UniqueFd signals = open_signal_queue();
  std::array<Heard, NSIG> heard;
  for (;;) {
    std::array<pollfd, 2> waits = {{{channel, POLLIN}, {signals.get(), POLLIN}}};
    poll(waits.data(), waits.size(), -1);
    signalfd_siginfo signal;
    while (read(signals.get(), &signal, sizeof signal) == sizeof signal) {
      Heard& last = heard[signal.ssi_signo];
      last = {signal.ssi_pid, last.from(signal.ssi_pid) ? last.count + 1 : 1,
              Deadline::after(kMemory)};
    }
    if (waits[0].revents == 0) continue;
    if (read(channel, &signal, sizeof signal) != sizeof signal) _exit(0);
    Heard& last = heard[signal.ssi_signo];
    const bool answer = last.from(signal.ssi_pid);
    if (answer) --last.count;
    send(channel, &answer, sizeof answer, MSG_NOSIGNAL);
  }
}

GroupWitness::GroupWitness() {
  auto [pid, channel] = fork_with_channel(become_witness);
  pid_ = pid;
  channel_ = std::move(channel);
}

GroupWitness::~GroupWitness() {
  if (pid_ > 0 && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
}

bool GroupWitness::heard(const signalfd_siginfo& signal) {
  bool answer = false;
  // One that came too late.
  while (recv(channel_.get(), &answer, sizeof answer, MSG_DONTWAIT) > 0) {
  }
  if (send(channel_.get(), &signal, sizeof signal, MSG_NOSIGNAL | MSG_DONTWAIT) < 0) return false;
  pollfd wait = {channel_.get(), POLLIN};
  if (poll(&wait, 1, kAnswerMs) > 0)
    return read(channel_.get(), &answer, sizeof answer) > 0 && answer;
  if (pid_ > 0) kill(pid_, SIGCONT);
  return false;
}

void GroupWitness::reaped(pid_t pid) {
  if (pid == pid_) pid_ = 0;
}

}  // namespace epitaph
