// The readers of a log's parts, in the order in which they run. Each adds what it finds.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "epitaph/v1/report.pb.h"
#include "server/hs_err/log.h"

namespace epitaph::hs_err {

// What the header says about where the error happened.
struct ErrorSite {
  std::optional<uint64_t> pc;
  int32_t tid = 0;
  std::string_view frame;
};

// The kind, message, signal and pid. Nothing if the header names no error.
std::optional<ErrorSite> read_error(const Log& log, v1::Report& report);
void read_time(const Log& log, int64_t fallback_time_us, v1::Report& report);
// The JVM, the host, memory figures, the environment and the service's name.
void read_system(const Log& log, v1::Report& report);
// Also the mapping at the fault address.
void read_modules(const Log& log, v1::Report& report);
void read_threads(const Log& log, const ErrorSite& site, v1::Report& report);
void read_registers(const Log& log, v1::Thread& thread);
// The faulting instruction, what it accessed, and what the registers point into.
void read_evidence(const Log& log, const ErrorSite& site, v1::Report& report);

}  // namespace epitaph::hs_err
