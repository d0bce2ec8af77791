#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/store/column_cache.h"
#include "server/store/patterns.h"
#include "server/store/records.h"
#include "server/store/shards.h"
#include "server/store/sql.h"

namespace epitaph {

// The database at one moment: one transaction, on one thread. If the database fails, look-ups find
// nothing from then on, and Store::read() returns the error.
class Snapshot {
 public:
  // `cache` may be null.
  Snapshot(sql::Connection& sql, ColumnCache* cache);

  sql::Connection& sql() { return sql_; }
  int64_t generation() const { return generation_; }
  // The sequence number that each shard gives out next.
  const Frontier& frontier() const { return frontier_; }
  // The most sequence numbers that one shard has given out.
  int64_t longest_shard() const;
  // The starts of the shard's full runs that have no roll-ups.
  std::vector<int64_t> runs_to_roll_up(size_t shard);

  // Those that hold reports, in order.
  std::span<const Segment> segments();
  std::vector<Segment> segments_newest_first();
  Column<uint32_t> column(const Segment& segment, Field field);
  Column<int64_t> times(const Segment& segment);

  std::optional<ReportRecord> report(int64_t sequence);
  // Those with sequence numbers in [first, end), in order.
  std::vector<ReportRecord> reports(int64_t first, int64_t end);
  // The sequence numbers of reports whose ids start with these lower-case hex digits.
  std::vector<int64_t> reports_with_prefix(std::string_view prefix, int64_t limit);
  // The sequence number of each of these whole ids that is stored, in few round trips.
  std::map<std::string, int64_t> reports_with_ids(std::span<const std::string_view> ids);
  // In the format of a report file.
  std::optional<std::string> body(int64_t sequence);

  std::optional<GroupRecord> group(uint32_t number);
  std::vector<uint32_t> groups_with_prefix(std::string_view prefix);
  std::vector<uint32_t> groups_in_state(GroupState state);
  std::vector<uint32_t> groups_with_title(const Pattern& pattern);
  uint32_t last_group();
  std::optional<uint32_t> group_with_signature(uint64_t hash);
  // The group of each that has one, in few round trips.
  std::map<uint64_t, uint32_t> groups_with_signatures(std::span<const uint64_t> hashes);

  // Empty for code zero.
  std::string value(Term term);
  // Zero when no report has had the value.
  uint32_t code(Field field, std::string_view value);
  uint32_t last_code(Field field);
  std::vector<uint32_t> codes_matching(Field field, const Pattern& pattern);
  std::vector<uint32_t> sets_with(Term member);

  std::string custom_rules();

 protected:
  sql::Connection& sql_;
  int64_t generation_ = 0;
  Frontier frontier_;
  std::vector<int64_t> versions_;  // of each shard

 private:
  ColumnBytes column_bytes(const Segment& segment, Field field);

  ColumnCache* cache_;
  std::optional<std::vector<Segment>> segments_;
  // The segments that are still filling, by their starts.
  std::map<int64_t, std::shared_ptr<const EncodedSegment>> tails_;
};

// A report's id, which must be 32 lower-case hex digits, as it is stored.
std::string id_bytes(std::string_view id);

}  // namespace epitaph
