#pragma once

#include <sys/signalfd.h>
#include <sys/types.h>

#include <csignal>
#include <optional>
#include <span>

#include "handler/daemon/group_witness.h"
#include "handler/daemon/signals.h"
#include "schema/base/result.h"

namespace epitaph {

// The program that `epitaph run` stands in front of. To whoever started us, we should look like it.
// It shares our process group, terminal and streams.
class Command {
 public:
  // `arguments` ends with a null. The command gets our environment and descriptors.
  // The error has exec's code.
  static Result<Command> start(std::span<char* const> arguments, const InheritedSignals& signals);

  pid_t pid() const { return pid_; }
  // Its wait status, once it has ended.
  std::optional<int> status() const { return status_; }

  // Whether the command has not had this signal of ours. Ask at once, since the witness forgets.
  bool lacks(const signalfd_siginfo& signal, GroupWitness& witness) const;
  // Follows a signal of ours, and passes it on if the command lacks it.
  void forward(const signalfd_siginfo& signal, bool is_lacking);
  void note_child(pid_t pid, int status);

 private:
  explicit Command(pid_t pid) : pid_(pid) {}
  void follow_stop();

  pid_t pid_;
  std::optional<int> status_;
  bool stopped_ = false;
  int stop_signal_ = 0;  // the one that we were sent
};

// Ends this process as one with that wait status ended.
[[noreturn]] void end_like(int status);

}  // namespace epitaph
