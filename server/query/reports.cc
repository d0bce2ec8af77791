// Listing reports, and fetching one.
#include <algorithm>
#include <deque>
#include <map>

#include "handler/spool/report_file.h"
#include "schema/render/render.h"
#include "schema/text/text.h"
#include "server/cause/cause.h"
#include "server/query/answers.h"
#include "server/query/filter.h"
#include "server/query/paging.h"

namespace epitaph {
namespace {

// A time and a sequence number.
using Position = std::pair<int64_t, int64_t>;

// Up to `count` stored matches that come after the position, newest first. It stops at the first
// segment that is too old to matter, so the first page costs the same whatever the store holds.
std::vector<Position> newest(Snapshot& snapshot, Filter filter, Position after, size_t count) {
  filter.require(Field::kStored, 1);
  std::vector<Position> found;
  for (const Segment& segment : snapshot.segments_newest_first()) {
    if (found.size() == count && segment.last_us < found.back().first) break;
    if (segment.first_us > after.first) continue;
    const Rows rows = filter.select(snapshot, segment);
    if (rows.empty()) continue;
    const auto times = snapshot.times(segment);
    const Position least = found.size() == count ? found.back() : Position{-1, -1};
    for (auto row = rows.rbegin(); row != rows.rend(); ++row) {
      const Position position{times[*row], segment.sequence(*row)};
      if (position < after && position > least) found.push_back(position);
    }
    const size_t kept = std::min(count, found.size());
    std::ranges::partial_sort(found, found.begin() + kept, std::greater());
    found.resize(kept);
  }
  return found;
}

void summarize(Snapshot& snapshot, int64_t sequence, v1::ReportSummary& summary) {
  const ReportRecord record = snapshot.report(sequence).value_or(ReportRecord{});
  const GroupRecord group = snapshot.group(record.group).value_or(GroupRecord{});
  const auto value = [&](Field field) { return snapshot.value({field, record.code(field)}); };
  summary.set_id(record.id);
  summary.set_time_us(record.time_us);
  summary.set_kind(value(Field::kKind));
  summary.set_service(value(Field::kService));
  summary.set_release(value(Field::kRelease));
  summary.set_host(value(Field::kHost));
  summary.set_pid(static_cast<int32_t>(record.code(Field::kPid)));
  summary.set_group(group.id);
  summary.set_title(group.title);
  summary.set_signal(value(Field::kSignal));
  summary.set_jvm_version(value(Field::kJvm));
  summary.set_suppressed(record.weight - 1);
  const std::string message = value(Field::kMessage);
  summary.set_message(message.substr(0, message.find('\n')));
}

// Adds the matches that arrived from the cursor on, and moves it past them. Each shard's come in
// order of arrival, and between shards the earlier crash comes first.
void follow(Snapshot& snapshot, Filter filter, size_t limit, Cursor& cursor,
            v1::ListReportsResponse& response) {
  filter.require(Field::kStored, 1);
  filter.from = std::exchange(cursor.frontier, snapshot.frontier());
  std::map<size_t, std::deque<Position>> waiting;
  for (const auto& [segment, rows] : select_all(snapshot, filter)) {
    std::deque<Position>& queue = waiting[shard_of(segment.start)];
    if (queue.size() > limit) continue;
    const auto times = snapshot.times(segment);
    for (const uint16_t row : rows) queue.emplace_back(times[row], segment.sequence(row));
  }
  while (!waiting.empty() && std::cmp_less(response.reports_size(), limit)) {
    const auto next =
        std::ranges::min_element(waiting, {}, [](auto& entry) { return entry.second.front(); });
    summarize(snapshot, next->second.front().second, *response.add_reports());
    next->second.pop_front();
    if (next->second.empty()) waiting.erase(next);
  }
  for (const auto& [shard, queue] : waiting) cursor.frontier[shard] = queue.front().second;
}

// A group's id stands for its newest report.
Status find_report(Snapshot& snapshot, std::string_view typed, int64_t& sequence) {
  const std::string id = lower_case(trimmed(typed));
  if (id.find_first_not_of("0123456789abcdef") != id.npos) {
    return Status::invalid(fmt::format("'{}' is not an id, which is made of hex digits", typed));
  }
  Filter filter;
  if (!id.empty()) {
    const auto sequences = snapshot.reports_with_prefix(id, 2);
    if (sequences.size() > 1) {
      const auto id_at = [&](size_t i) {
        return snapshot.report(sequences[i]).value_or(ReportRecord{}).id;
      };
      return Status::invalid(fmt::format(
          "'{}' starts the ids of several reports, such as {} and {}", id, id_at(0), id_at(1)));
    }
    if (sequences.size() == 1) {
      sequence = sequences[0];
      return {};
    }
    GroupRecord group;
    if (!find_group(snapshot, id, group)) {
      return Status::not_found(fmt::format("no report has an id that starts with '{}'", id));
    }
    filter.require(Field::kGroup, group.number);
  }
  const auto found = newest(snapshot, filter, {INT64_MAX, INT64_MAX}, 1);
  if (found.empty()) return Status::not_found("there are no reports");
  sequence = found[0].second;
  return {};
}

}  // namespace

Status answer(Snapshot& snapshot, const v1::ListReportsRequest& request,
              v1::ListReportsResponse& response) {
  const bool follows = !request.follow_token().empty();
  const size_t limit = bounded(request.limit(), 50, 1000);
  Cursor cursor{now_us(), snapshot.frontier()};
  Filter filter;
  Status status = cursor.resume(follows ? request.follow_token() : request.page_token());
  if (status) {
    status = compile_query(snapshot, request.query(), {cursor.now_us, request.utc_offset_seconds()},
                           filter);
  }
  if (!status) return status;

  if (follows) {
    follow(snapshot, filter, limit, cursor, response);
  } else {
    filter.to = cursor.frontier;
    auto found = newest(snapshot, filter, {cursor.rank, cursor.tie}, limit + 1);
    if (found.size() > limit) {
      found.pop_back();
      std::tie(cursor.rank, cursor.tie) = found.back();
      response.set_next_page_token(cursor.token());
    }
    for (const Position& position : found)
      summarize(snapshot, position.second, *response.add_reports());
  }
  response.set_follow_token(cursor.token());
  return {};
}

Status answer(Snapshot& snapshot, const v1::GetReportRequest& request,
              v1::GetReportResponse& response) {
  int64_t sequence = 0;
  if (Status found = find_report(snapshot, request.id(), sequence); !found) return found;
  const ReportRecord record = snapshot.report(sequence).value_or(ReportRecord{});
  describe_group(snapshot.group(record.group).value_or(GroupRecord{}), *response.mutable_group());
  const auto body = snapshot.body(sequence);
  if (!body) {
    return Status::not_found(fmt::format("report {} has expired; it still counts in group {}",
                                         record.id, response.group().id()));
  }
  auto report = decode_report_file(*body);
  if (!report) return {Status::Code::kInternal, report.error().message};
  response.set_title(report_title(*report));
  if (const auto cause = likely_cause(*report)) {
    v1::LikelyCause& out = *response.mutable_cause();
    out.set_name(valid_utf8(cause->name));
    out.set_summary(valid_utf8(cause->summary));
    for (const std::string& line : cause->evidence) out.add_evidence(valid_utf8(line));
    out.set_next_step(valid_utf8(cause->next_step));
  }
  *response.mutable_report() = std::move(*report);
  return {};
}

}  // namespace epitaph
