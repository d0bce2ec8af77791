// A report as people and scripts read it. Thread-safe.
#pragma once

#include <cstdio>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"

namespace epitaph {

namespace v1 {
class Report;
}

struct LikelyCause {
  std::string name;     // for scripts: "null_dereference"
  std::string summary;  // one sentence
  std::vector<std::string> evidence;
  std::string next_step;
};

// What the server knows about a report beyond its content. Whatever is empty is left out.
struct Triage {
  std::string group;
  std::string title;                   // report_title() when empty
  std::vector<std::string> signature;  // the frames that decided the group
  std::optional<LikelyCause> cause;
};

struct TextOptions {
  bool all_threads = false;  // otherwise the other threads get one line for each distinct stack
  bool colour = false;
  bool for_vendor = false;  // adds what it takes to find the same builds and run them the same way
};

// Takes output piece by piece, and returns false to stop it.
using Sink = std::function<bool(std::string_view)>;

// Writes to a stream and flushes it.
Sink stream_sink(std::FILE* stream);

// Whether the stream is a terminal, and neither NO_COLOR nor TERM=dumb forbids colour.
bool wants_colour(std::FILE* stream);

// Fails if an index points outside its table, or if the stacks, written out for every thread, would
// pass 4 GiB. Check a report from outside before following its indexes.
Result<> check_report(const v1::Report& report);

// The title that its group would have under the built-in rules. Safe on any report.
std::string report_title(const v1::Report& report);

// Both check the report first, and use memory in proportion to it, not to their output.
Result<> write_text(const v1::Report& report, const Triage& triage, TextOptions options,
                    const Sink& sink);
// One object on one line.
Result<> write_json(const v1::Report& report, const Triage& triage, const Sink& sink);

}  // namespace epitaph
