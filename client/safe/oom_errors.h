// A JVM's first OutOfMemoryError, which it may well survive. HotSpot has two ways to one:
//  - For the heap and for metaspace it throws an error that it made in advance. The first time, it
//    runs -XX:OnOutOfMemoryError, and says so. If the user has set no command, the client sets one
//    that it takes back when it hears that.
//  - Any other is constructed like any exception, through one function of libjvm.
// JVMTI has an event for some of them, but to ask for it slows every virtual thread.
#pragma once

#include <stddef.h>

#include "schema/handoff/region.h"

namespace epitaph::client {

// Each is null if libjvm lacks it.
struct OomHooks {
  const char** command;
  const bool* exits;
  const bool* crashes;
  const bool* displays_output;
  void* (*find_boot_class)(void* jni, const char* name);
  void (*fill_in_stack_trace)(void* jni, void* throwable);
};
extern OomHooks oom_hooks;

// Once the VM runs Java code, and so has read its options, and printed them if it was to.
void await_oom_error();

// For each write of the VM's to its output. Returns whether the text is not to be written.
bool hear_oom_error(int fd, const char* text, size_t size, const handoff::Context& caller);

// Whether the throwable is such an error, and a report has been asked for.
bool is_reported_oom_error(void* jni, void* throwable);
// Whether the VM has just had one.
bool follows_oom_error();

// The heap dump that the VM has written, or an empty string.
const char* heap_dump_path();

}  // namespace epitaph::client
