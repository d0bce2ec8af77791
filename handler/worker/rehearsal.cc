#include "handler/worker/rehearsal.h"

#include <unistd.h>

#include <csignal>

#include "epitaph/v1/report.pb.h"
#include "handler/capture/capture.h"
#include "handler/capture/facts.h"
#include "handler/live/live_process.h"

namespace epitaph {

[[gnu::noinline]] void rehearse_capture() {
  const auto process = LiveProcess::open({.pid = getpid()});
  if (!process) return;
  const Registers caller(kHostCpu,
                         Address(reinterpret_cast<uintptr_t>(__builtin_return_address(0))),
                         Address(reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa())));
  const WaitingThread self = {gettid(), caller, false};
  const Deadline deadline = Deadline::after(std::chrono::milliseconds(100));
  (*process)->stop({&self, 1}, deadline);

  v1::Report report;
  start_report("", report);
  const Capture capture(**process,
                        Fault{.tid = self.tid, .signal = SignalInfo{SIGSEGV, SEGV_MAPERR}},
                        deadline, report);
}

}  // namespace epitaph
