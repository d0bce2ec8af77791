#pragma once

#include <string>

namespace epitaph {

struct StackOptions {
  std::string target;  // a pid, a core file, or "-" for a core on standard input
  std::string exe;
  std::string sysroot;
  bool json = false;
  bool memory = false;
  bool save = false;
  // The target is a debugger's socket, and the debugger serves memory and registers.
  bool debugger = false;
};

// Prints every thread's stack. Returns the exit status.
int stack_command(const StackOptions& options);

}  // namespace epitaph
