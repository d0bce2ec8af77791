#pragma once

#include "schema/handoff/region.h"

namespace epitaph::client {

// Writes the throwable and its causes as handoff::Exit::exception has them. It runs the JDK's code,
// on a thread that has no exception pending, and leaves out what that code fails to give.
void describe_throwable(void* jni, void* throwable, handoff::ExceptionText& text);

}  // namespace epitaph::client
