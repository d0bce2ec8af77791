// What the store holds, as plain values.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace epitaph {

inline constexpr int64_t kSecondUs = 1'000'000;
inline constexpr int64_t kHourUs = 3'600 * kSecondUs;
inline constexpr int64_t kDayUs = 24 * kHourUs;

inline int64_t now_us() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::microseconds>(now).count();
}

// A text that a report has at most one of. Empty means that it has none.
enum class Field {
  kService,
  kRelease,
  kHost,
  kPod,
  kNamespace,
  kNode,
  kKind,
  kSignal,
  kJvm,
  kCollector,
  kArch,
  kOs,
  kKernel,
  kCpu,
  kCause,
  kSource,
  kThread,
  kException,
  kMessage,
};

// Each field's column, which is also its key in a query.
inline constexpr auto kFieldNames = std::to_array<std::string_view>(
    {"service", "release", "host", "pod", "namespace", "node", "kind", "signal", "jvm", "gc",
     "arch", "os", "kernel", "cpu", "cause", "source", "thread", "exception", "message"});

inline std::string_view name_of(Field field) { return kFieldNames.at(static_cast<size_t>(field)); }

// Longer values are cut.
inline constexpr size_t kMaxValueBytes = 1024;

// A value as every database takes it.
std::string stored_text(std::string_view text);

// The key under which an annotation is found: in lower case, and without the "virtual-ID/" that the
// Java API puts before the keys of a virtual thread.
std::string annotation_search_key(std::string_view key);

// Where a report stands in time. Its number breaks ties.
struct Position {
  int64_t time_us = 0;
  int64_t number = 0;

  auto operator<=>(const Position&) const = default;
};

// What queries can ask about a report. It outlives the report's body.
struct ReportRecord {
  int64_t number = 0;  // rises with arrival, and is never used again
  std::string id;
  int64_t time_us = 0;
  int64_t crashes = 1;  // with those that were suppressed
  std::string group;
  int64_t body_bytes = 0;  // zero once it has expired
  int64_t pid = 0;
  int64_t process_mark = 0;  // see ingest/twins.h
  std::string stack;         // the id of a StackRecord, or empty
  std::string build_set;     // the id of a BuildSet, or empty
  std::array<std::string, kFieldNames.size()> fields;
  // Keys and values. Several virtual threads may give one key different values.
  std::set<std::pair<std::string, std::string>> annotations;

  std::string& operator[](Field field) { return fields.at(static_cast<size_t>(field)); }
  const std::string& operator[](Field field) const { return fields.at(static_cast<size_t>(field)); }
  Position position() const { return {time_us, number}; }
  bool operator==(const ReportRecord&) const = default;
};

// Annotations named "pod", "namespace" or "node" stand in for those fields where they are empty.
void take_pod_from_annotations(ReportRecord& record);

// The names on a crashed stack. Many reports share one, so it is stored once, under their hash.
struct StackRecord {
  std::vector<std::string> functions;
  std::vector<std::string> modules;
};

// The build ids of a report's modules whose frames lack lines. It is shared likewise.
using BuildSet = std::vector<std::string>;

struct NewReport {
  ReportRecord record;
  StackRecord stack;
  BuildSet builds;
  std::string body;  // in the format of a report file
};

// The values are those of Group.State in query.proto.
enum class GroupState { kOpen = 1, kResolved = 2, kIgnored = 3, kRegressed = 4 };
inline constexpr auto kStateNames =
    std::to_array<std::string_view>({"open", "resolved", "ignored", "regressed"});

inline std::string_view name_of(GroupState state) {
  return kStateNames.at(static_cast<size_t>(state) - 1);
}

struct GroupRecord {
  std::string id;
  std::string title;
  std::string signature;  // one part a line
  bool captured = false;  // not made from imported logs alone
  GroupState state = GroupState::kOpen;
  int64_t state_time_us = 0;
  std::string resolved_in;
  // Zero, or for an ignored group a time to come. Once that has passed, the group is read as open.
  int64_t ignored_until_us = 0;
  std::string owner;
  std::string ticket;
};

struct NoteRecord {
  std::string id;
  int64_t time_us = 0;
  std::string author;
  std::string text;
};

// Tells the reports that had been committed at some moment from those that came later. Writers
// commit in any order, so one number is not enough.
struct Moment {
  int64_t next = 0;              // this arrival and all above it came later
  std::vector<int64_t> pending;  // and so did these

  bool operator==(const Moment&) const = default;
};

struct DebugFileRecord {
  std::string build_id;
  std::string upload;  // the name of its pieces
  int level = 0;       // a value of Module.Symbols
  std::string name;
  uint64_t bytes = 0;
  int64_t uploaded_us = 0;
  int64_t used_us = 0;
};

struct StoreStatus {
  std::array<uint64_t, kStateNames.size()> groups{};  // by state
  uint64_t crashes = 0;
  uint64_t pending_events = 0;
  uint64_t report_bytes = 0;  // all that the database uses, but for the debug files
  uint64_t debug_file_bytes = 0;
};

}  // namespace epitaph
