// What a report must be, and how fast reports may come.
#pragma once

#include <chrono>
#include <mutex>
#include <string_view>

#include "schema/base/result.h"
#include "server/api/status.h"

namespace epitaph {
namespace v1 {
class Report;
}

// Parses and checks an uploaded report. The error says what is wrong with it.
Result<> parse_upload(std::string_view bytes, v1::Report& report);

// Bounds the reports a second, and the bytes that wait for the writer. Thread-safe.
class Gate {
 public:
  // Zero means any rate.
  explicit Gate(double reports_per_second)
      : rate_(reports_per_second), allowance_(reports_per_second) {}

  // kResourceExhausted, with the time to stay away, when the call must wait. A call that enters
  // must leave.
  Status enter(size_t reports, size_t bytes);
  void leave(size_t bytes);

 private:
  std::mutex mutex_;
  double rate_;
  double allowance_;  // in reports; a batch may overdraw it
  std::chrono::steady_clock::time_point refilled_ = std::chrono::steady_clock::now();
  size_t bytes_inside_ = 0;
};

}  // namespace epitaph
