// The other end of pns.py, which serves a process from inside gdb over a socket.
//
// gdb first sends lines, with numbers in hex, and then an empty one:
//   cpu NAME                        as in a report
//   pid PID
//   auxv TYPE VALUE
//   region START END PERMISSIONS
//   file START END OFFSET PATH
//   thread TID PC NAME
//   register NAME VALUE             of the latest thread
// After that we ask "ADDRESS SIZE\n", and it answers "COUNT\n" and that many bytes.
#pragma once

#include "handler/core/dump.h"

namespace epitaph {

Result<Dump> read_from_debugger(UniqueFd socket);

}  // namespace epitaph
