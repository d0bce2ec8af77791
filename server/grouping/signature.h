#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/signature/rules.h"

namespace epitaph {
namespace v1 {
class Report;
}

// FNV-1a. Stored hashes and the ids of groups come from it, so it never changes.
uint64_t stable_hash(std::string_view text, uint64_t hash = 0xcbf29ce484222325);

// What a report has in common with every other report of the same bug.
struct Signature {
  uint64_t hash = 0;
  std::string title;
  std::vector<std::string> parts;  // how it died, then where: for people
  std::vector<uint32_t> frames;    // the positions in the crashed thread's stack that `parts` name

  // An hs_err log has no inlined frames and no build ids, and its walk of native frames loses some.
  // So the hash of an imported log never equals that of a capture. Instead, a capture of a JVM can
  // list each hash that a log of the same bug could have, the likeliest first. That is slow, and
  // gives the same for all captures of one `shape`.
  std::function<std::vector<uint64_t>()> log_hashes;  // may be null
  uint64_t shape = 0;
  // For a log with compiled frames: matches a capture in which the JIT had inlined otherwise.
  std::optional<uint64_t> loose_hash;
  bool from_log = false;
};

// Safe on any report.
Signature signature_of(const v1::Report& report, const Rules& rules);

}  // namespace epitaph
