#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "server/grouping/signature.h"
#include "server/ingest/debug_files.h"
#include "server/ingest/facts.h"

namespace epitaph {

// All that the writer needs of a report, worked out before it takes its turn.
struct Examined {
  int64_t generation = 0;
  std::string id;
  std::string service;
  int64_t time_us = 0;
  uint32_t weight = 1;
  Signature signature;
  Facts facts;
  bool gained_symbols = false;
  std::string body;  // in the format of a report file; empty to keep the stored one
};

// The grouping rules and debug files of one generation of a store. Thread-safe.
class Examiner {
 public:
  Examiner(Store& store, Snapshot& snapshot, std::shared_ptr<const Rules> rules)
      : generation_(snapshot.generation()), rules_(std::move(rules)), files_(store, snapshot) {}

  int64_t generation() const { return generation_; }
  const Rules& rules() const { return *rules_; }

  // Symbolizes the report, which must have passed check_report(). The body is left empty unless
  // that changed the report.
  Examined examine(v1::Report& report) const;

 private:
  int64_t generation_;
  std::shared_ptr<const Rules> rules_;
  DebugFiles files_;
};

// Makes an Examiner for each generation, when one is first wanted. Thread-safe.
class Examiners {
 public:
  explicit Examiners(Store& store) : store_(store) {}

  // Never null. If the stored rules are unreadable, it spoils the transaction.
  std::shared_ptr<const Examiner> of(Snapshot& snapshot);
  // The last one made, which may be out of date.
  Result<std::shared_ptr<const Examiner>> recent();

 private:
  Store& store_;
  std::mutex mutex_;
  std::shared_ptr<const Examiner> recent_;
};

}  // namespace epitaph
