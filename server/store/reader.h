#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/store/counts.h"
#include "server/store/filter.h"
#include "server/store/fleet.h"
#include "server/store/records.h"

namespace epitaph {

// One transaction, on one thread. If the database fails, look-ups find nothing from then on, and
// the Store returns the error.
class Reader {
 public:
  explicit Reader(sql::Connection& sql) : sql_(sql) {}

  // Ends the transaction's work, as a failure of the database does.
  void fail(Error error) { sql_.fail(std::move(error)); }
  bool failed() const { return sql_.failed(); }

  // Changes with the grouping rules and with the set of debug files.
  int64_t generation();
  std::string custom_rules();
  StoreStatus status();
  Moment moment();
  bool has_arrivals_after(const Moment& moment);

  // The reports in [since_us, until_us).
  Filter during(std::optional<int64_t> since_us, std::optional<int64_t> until_us);

  enum class Order { kNewest, kOldest, kArrival };
  // Without their annotations.
  std::vector<ReportRecord> reports(const Filter& filter, Order order, size_t limit,
                                    size_t offset = 0);
  std::optional<ReportRecord> first_report(const Filter& filter, Order order);
  // In order of arrival.
  std::vector<int64_t> report_numbers(const Filter& filter);
  uint64_t report_count(const Filter& filter);
  int64_t last_report_number();
  void load_annotations(std::vector<ReportRecord>& records);
  // In the format of a report file.
  std::optional<std::string> body(int64_t number);

  Counts count(const CountRequest& request);
  CountsByGroup count_by_group(const CountRequest& request);
  // Takes the time of each group's last match. Gives the id of its last that has not expired.
  std::map<std::string, std::string> latest_reports(const Filter& filter,
                                                    const std::map<std::string, int64_t>& last_us);
  // For each value of kServiceReleaseKey, the time of its first match.
  std::map<std::string, int64_t> first_times_of_releases(const Filter& filter,
                                                         const std::vector<std::string>& pairs);
  // When a report of the release first reached the store.
  std::optional<int64_t> release_known_since(std::string_view release);

  // Those of the ids that exist.
  std::map<std::string, GroupRecord> groups(const std::vector<std::string>& ids);
  // Of each group's earliest report that names a release.
  std::map<std::string, ReleaseName> first_releases(const std::vector<std::string>& ids);
  // Whether the group had a crash before that time with the report's service, or with its release.
  bool had_service_or_release(const std::string& group, const ReportRecord& like,
                              int64_t before_us);
  // Oldest first.
  std::vector<NoteRecord> notes(const std::string& group);
  std::map<std::string, size_t> note_counts(const std::vector<std::string>& groups);
  // In order, for a filter that is on groups.
  std::vector<std::string> groups_matching(const Filter& filter);
  // The groups whose ids start so. With none, those that the reports of such groups have moved to.
  std::vector<std::string> groups_with_prefix(std::string_view lower_case_hex);

  bool has_annotation_key(std::string_view key);
  std::vector<std::string> annotation_keys(std::string_view prefix, size_t limit);
  // Of any crashed stack.
  std::vector<std::string> stack_names(bool modules, const std::string& glob, size_t limit);

  // By build id, starting at the first that is no less than `from`.
  std::vector<DebugFileRecord> debug_files(std::string_view from = "", size_t limit = INT64_MAX);
  std::optional<std::string> debug_piece(std::string_view upload, uint32_t piece);
  // The builds whose lines the matches lack, and for which no debug file has them.
  std::vector<std::string> builds_without_lines(const Filter& filter);

  // For these, a filter may ask about the service, release, namespace, host, pod and node alone.
  // Watches that have ended are left out. They come in the order of WatchRecord::place().
  std::vector<WatchRecord> watches(const Filter& filter, int64_t now_us,
                                   const std::optional<WatchPlace>& after, size_t limit);
  std::map<ReleaseName, Coverage> coverage(const Filter& filter, int64_t now_us);
  // In [since_us, until_us), with what heartbeats have yet to report. Its filter may ask about the
  // service, release and namespace alone.
  std::map<ReleaseName, ProcessTime> process_time(const Filter& filter, int64_t since_us,
                                                  int64_t until_us, int64_t now_us);
  // Of each release, those from its time on.
  std::map<ReleaseName, uint64_t> crashes_since(const Filter& filter,
                                                const std::map<ReleaseName, int64_t>& since_us);
  bool has_outdated_coverage(int64_t now_us);

 protected:
  sql::Connection& sql_;

 private:
  friend class AlertReader;

  std::optional<std::string> successor_of(const std::string& group);
};

}  // namespace epitaph
