#include "handler/worker/rehearsal.h"

#include <malloc.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "epitaph/v1/report.pb.h"
#include "handler/capture/capture.h"
#include "handler/capture/facts.h"
#include "handler/live/live_process.h"
#include "schema/redact/redact.h"

namespace epitaph {

[[gnu::noinline]] void rehearse_capture() {
  // So that the heap keeps the pages that it has touched.
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
  mallopt(M_MMAP_THRESHOLD, 32 << 20);

  const auto process = LiveProcess::open({.pid = getpid()});
  if (!process) return;
  const Registers caller(kHostCpu,
                         Address(reinterpret_cast<uintptr_t>(__builtin_return_address(0))),
                         Address(reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa())));
  const WaitingThread self = {gettid(), caller, false};
  const Deadline deadline = Deadline::after(std::chrono::milliseconds(100));
  (*process)->stop({&self, 1}, deadline);

  v1::Report report;
  start_report(report);
  Redactor redactor;
  Capture capture(**process, report, redactor);
  capture.describe(Fault{.tid = self.tid, .signal = SignalInfo{SIGSEGV, SEGV_MAPERR}});
  capture.unwind(deadline);
  try {
    // libc keeps its stack, for the tracer's thread.
    std::thread([] {}).join();
  } catch (const std::system_error&) {
    return;
  }
}

}  // namespace epitaph
