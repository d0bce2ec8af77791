// Why a JVM exits with a status other than zero. There are three ways:
//  - System.exit and Runtime.halt come to one function of libjvm, with the Java stack still there.
//  - The launcher returns 1 when it finds an exception pending on the main thread. It has the VM
//    print that, or detaches the thread, which runs the handler of uncaught exceptions.
//  - The VM, the launcher or its Java half prints why it will not start.
#pragma once

#include "client/setup/modules.h"

namespace epitaph::client {

// For each new module, after libjvm's `write` has been rebound.
void hook_java_exits(const Module& module);

// On a Java thread, until the VM has been created. It then does nothing.
void await_uncaught_exception();

}  // namespace epitaph::client
