// Rebinds a few imports of every module, whether the client was preloaded, linked or loaded late:
//  - pthread_create, to give each thread an alternate stack;
//  - dlsym, which follows the loading of a module, to do the same for that one;
//  - the ways to end, and the signal actions, to tell an ordinary end from a kill;
//  - the C++ runtime's abort, to learn an uncaught exception's type;
//  - and in libjvm, what safe/vm.h lists.
#pragma once

namespace epitaph::client {

// Returns whether the hooks see every ordinary end of the process.
bool install_hooks();

// For exit, which runs the client's destructor.
void before_ordinary_end();

}  // namespace epitaph::client
