// How a process died and where. Titles, groups and likely causes all take that from here.
#pragma once

#include <string>
#include <vector>

#include "schema/signature/steps.h"

namespace epitaph {

namespace v1 {
class Frame;
}

// Groups' hashes come from these words and frames, so they must not change.
struct CrashSite {
  CrashSite(const CrashSite&) = delete;
  // Safe on any report.
  CrashSite(const v1::Report& report, const Rules& rules);

  std::string death;         // "SIGSEGV", "Stack overflow" and so on
  std::string ending;        // ": heap corruption", or empty
  std::vector<Step> judged;  // empty when the stack does not show the bug
  Steps chosen;              // among those
  std::string place;         // the first chosen frame that counts, or else the service

  // "SIGSEGV in rocksdb::DBImpl::Get"
  std::string title() const { return death + (place.empty() ? "" : " in " + place) + ending; }
};

// The frame that a title names or would name, by the built-in rules; or else the crashed thread's
// innermost. Null when it has none.
const v1::Frame* culprit_frame(const v1::Report& report);

// All that a CrashSite and a group's hashes can depend on, whatever the rules. So reports with the
// same fingerprint are always in one group. It takes no rules, and is fast.
std::string fingerprint(const v1::Report& report);

}  // namespace epitaph
