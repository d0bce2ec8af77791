#pragma once

#include <cstdint>
#include <string>

#include "epitaph/v1/report.pb.h"
#include "handler/spool/spool.h"

namespace epitaph {

enum class Loss : uint8_t {
  kRemoved,     // a report, by the quota
  kUnknownEnd,  // a process that may as well have exited as died
};

// Counts the losses of one kind, by service, in a report of the service `epitaph`. Like a crash
// loop's report it is held, so it can grow until a drain claims it. Needs Spool::lock_names().
class LossReport {
 public:
  LossReport(const Spool& spool, bool outbound, Loss loss);

  void add(const v1::Report& lost);
  Result<> write();

 private:
  const Spool& spool_;
  Loss loss_;
  std::string name_;
  v1::Report report_;
  uint64_t count_ = 0;
};

}  // namespace epitaph
