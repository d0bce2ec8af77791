#pragma once

#include <sys/signalfd.h>
#include <sys/types.h>

#include "schema/base/unique_fd.h"

namespace epitaph {

// Also the argument with which this program is a witness, and calls bear_witness().
inline constexpr char kWitnessName[] = "signal-witness";
[[noreturn]] void bear_witness();

// Nothing in a signal says whether it was sent to one process or to its group. This is a child in
// our group, whose pid nobody has a reason to use: what it gets too was sent to the group. The
// kernel signals a group's youngest member first, so it has its signal before we have ours.
class GroupWitness {
 public:
  // Every signal is blocked by now. If the fork fails, it hears nothing.
  GroupWitness();
  ~GroupWitness();

  // Whether it has just had this signal from the same sender. Each one counts once.
  bool heard(const signalfd_siginfo& signal);

  // For any child that has been reaped.
  void reaped(pid_t pid);

 private:
  pid_t pid_ = 0;
  UniqueFd channel_;
};

}  // namespace epitaph
