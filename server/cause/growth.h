#pragma once

#include <optional>
#include <string>
#include <vector>

#include "epitaph/v1/report.pb.h"

namespace epitaph::cause {

// What the part of memory that grew most has to say about a death at the cgroup's limit.
struct Growth {
  std::string summary;
  std::vector<std::string> evidence;
  std::string next_step;
};

// Nothing when the report names no such part.
std::optional<Growth> growth_of(const v1::Report& report);

// The JVM's last option that starts so, or an empty string.
std::string jvm_option(const v1::Report& report, std::string_view start);

// "com.acme.Order takes 1.2 GiB of the heap, in 9100000 instances.", for the largest.
std::vector<std::string> class_evidence(const v1::MemoryUse& memory);

// "1600 of 1646 threads are named pool-N-thread-N.", if most share a name.
std::optional<std::string> thread_evidence(const v1::Report& report);

}  // namespace epitaph::cause
