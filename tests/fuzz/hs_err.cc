// Any bytes must give an error, or reports that can be stored, explained and printed.
#include "server/hs_err/hs_err.h"

#include <cstdint>
#include <cstdlib>

#include "server/cause/cause.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto reports = epitaph::parse_hs_err({reinterpret_cast<const char*>(data), size}, 0);
  if (!reports) return 0;
  for (const epitaph::v1::Report& report : *reports) {
    const epitaph::Triage triage{.cause = epitaph::likely_cause(report)};
    const epitaph::Sink discard = [](std::string_view) { return true; };
    if (!epitaph::v1::Report().ParseFromString(report.SerializeAsString()) ||
        !epitaph::write_text(report, triage, {}, discard) ||
        !epitaph::write_json(report, triage, discard)) {
      std::abort();
    }
  }
  return 0;
}
