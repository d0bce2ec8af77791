#pragma once

#include "server/cause/rules.h"

namespace epitaph::cause {

// For a hang, a kill during a shutdown, a Java exception and a JVM that would not start.
Answer stuck_or_exited(const Death& death);

}  // namespace epitaph::cause
