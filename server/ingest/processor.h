#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <tuple>

#include "server/grouping/signature.h"
#include "server/ingest/debug_files.h"

namespace epitaph {

// A report is sent again as what comes after the death becomes known. Of two copies, the one with
// the greater of these says more.
using Completeness = std::tuple<int, size_t, bool, uint64_t, int, size_t>;
Completeness completeness_of(const v1::Report& report);

// All that the writer needs of a report, worked out before it takes its turn. It has no group yet.
struct ProcessedReport : NewReport {
  Signature signature;
  Completeness completeness;
  std::set<std::string> symbolized_builds;
};

// The grouping rules and debug files of one generation of a store. Thread-safe.
class Processor {
 public:
  Processor(Store& store, Reader& reader, int64_t generation, std::shared_ptr<const Rules> rules)
      : generation_(generation), rules_(std::move(rules)), files_(store, reader) {}

  int64_t generation() const { return generation_; }
  const Rules& rules() const { return *rules_; }

  // Symbolizes the report, which must have passed check_report(). The body is left empty unless
  // that changed the report.
  ProcessedReport process(v1::Report& report) const;

 private:
  int64_t generation_;
  std::shared_ptr<const Rules> rules_;
  DebugFiles files_;
};

// Makes a Processor for each generation, when one is first wanted. Thread-safe.
class Processors {
 public:
  explicit Processors(Store& store) : store_(store) {}

  // Never null. If the stored rules are unreadable, it fails the transaction.
  std::shared_ptr<const Processor> of(Reader& reader);
  // The last one made, which may be out of date.
  Result<std::shared_ptr<const Processor>> recent();

 private:
  std::shared_ptr<const Processor> last_made();

  Store& store_;
  std::mutex mutex_;
  std::shared_ptr<const Processor> recent_;
};

}  // namespace epitaph
