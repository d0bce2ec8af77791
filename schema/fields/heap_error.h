#pragma once

#include <string>

#include "epitaph/v1/report.pb.h"

namespace epitaph {

// Whether it is of an OutOfMemoryError for the Java heap.
inline bool is_heap_error(const v1::Report& report) {
  const std::string& message = report.message();
  return report.kind() == v1::Report::JAVA_OOM &&
         (message.find("heap space") != std::string::npos ||
          message.find("GC overhead") != std::string::npos);
}

}  // namespace epitaph
