// Ranking and describing groups.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "schema/text/text.h"
#include "server/query/answers.h"
#include "server/query/paging.h"
#include "server/query/survey.h"

namespace epitaph {
namespace {

constexpr size_t kBuckets = 24;
constexpr size_t kMostBuckets = 200;

void describe_activity(Snapshot& snapshot, const Activity& activity, int64_t new_since_us,
                       v1::Group& group) {
  describe_group(snapshot.group(activity.number).value_or(GroupRecord{}), group);
  group.set_count(activity.count);
  group.set_hosts(activity.hosts);
  group.set_service_count(activity.service_count);
  for (const uint32_t code : activity.services) {
    group.add_services(snapshot.value({Field::kService, code}));
  }
  group.mutable_sparkline()->Add(activity.sparkline.begin(), activity.sparkline.end());
  group.set_latest_report(activity.latest_report);
  group.set_is_new(group.first_seen_us() >= new_since_us);
}

// Each group's rank and number, in no order.
std::vector<std::pair<int64_t, int64_t>> rank_groups(Snapshot& snapshot, Survey& survey,
                                                     std::span<const uint64_t> counts,
                                                     v1::ListGroupsRequest::Order order) {
  using Request = v1::ListGroupsRequest;
  const std::vector<uint32_t> numbers = most_frequent(counts, counts.size());
  std::vector<std::pair<int64_t, int64_t>> ranks;
  ranks.reserve(numbers.size());
  if (order == Request::LAST_SEEN || order == Request::HOSTS) {
    for (const Activity& activity : survey.measure(numbers)) {
      ranks.emplace_back(order == Request::HOSTS ? activity.hosts : activity.last_us,
                         activity.number);
    }
    return ranks;
  }
  for (const uint32_t number : numbers) {
    ranks.emplace_back(order == Request::FIRST_SEEN
                           ? snapshot.group(number).value_or(GroupRecord{}).first_us
                           : counts[number],
                       number);
  }
  return ranks;
}

}  // namespace

Status find_group(Snapshot& snapshot, std::string_view prefix, GroupRecord& group) {
  const std::string id = lower_case(trimmed(prefix));
  if (id.empty() || id.find_first_not_of("0123456789abcdef") != id.npos) {
    return Status::invalid(
        fmt::format("'{}' is not a group's id, which is made of hex digits", prefix));
  }
  const auto numbers = snapshot.groups_with_prefix(id);
  if (numbers.size() > 1) {
    return Status::invalid(fmt::format("'{}' starts the ids of {} groups", id, numbers.size()));
  }
  if (numbers.empty()) {
    return Status::not_found(fmt::format("no group has an id that starts with '{}'", id));
  }
  group = snapshot.group(numbers[0]).value_or(GroupRecord{});
  return {};
}

void describe_group(const GroupRecord& record, v1::Group& group) {
  group.set_id(record.id);
  group.set_title(record.title);
  for (std::string_view parts = record.signature; !parts.empty();) {
    group.add_signature(std::string(take_line(parts)));
  }
  group.set_state(static_cast<v1::Group::State>(record.state));
  group.set_state_time_us(record.state_time_us);
  group.set_resolved_in(record.resolved_in);
  group.set_total(record.total);
  group.set_first_seen_us(record.first_us);
  group.set_last_seen_us(record.last_us);
}

Status answer(Snapshot& snapshot, const v1::ListGroupsRequest& request,
              v1::ListGroupsResponse& response) {
  Cursor cursor{now_us(), snapshot.frontier()};
  if (Status resumed = cursor.resume(request.page_token()); !resumed) return resumed;
  const QueryClock clock{cursor.now_us, request.utc_offset_seconds()};
  Filter filter{.to = cursor.frontier};
  if (Status sound = compile_query(snapshot, request.query(), clock, filter); !sound) return sound;

  Survey survey(snapshot, filter, clock, bounded(request.buckets(), kBuckets, kMostBuckets));
  const auto counts = tally(survey.scan(), Field::kGroup);
  auto ranks = rank_groups(snapshot, survey, counts, request.order());
  response.set_group_count(ranks.size());
  response.set_count(std::reduce(counts.begin(), counts.end()));
  survey.timeline().describe(*response.mutable_buckets());

  std::erase_if(ranks,
                [&](const auto& rank) { return rank >= std::pair(cursor.rank, cursor.tie); });
  std::ranges::sort(ranks, std::greater());
  if (const size_t limit = bounded(request.limit(), 50, 1000); ranks.size() > limit) {
    ranks.resize(limit);
    std::tie(cursor.rank, cursor.tie) = ranks.back();
    response.set_next_page_token(cursor.token());
  }
  std::vector<uint32_t> page;
  page.reserve(ranks.size());
  for (const auto& [rank, number] : ranks) page.push_back(number);
  const auto activities = survey.measure_for_display(page);
  for (const uint32_t number : page) {
    describe_activity(snapshot, *std::ranges::find(activities, number, &Activity::number),
                      filter.since_us.value_or(clock.now_us - kDayUs), *response.add_groups());
  }
  return {};
}

Status answer(Snapshot& snapshot, const v1::GetGroupRequest& request,
              v1::GetGroupResponse& response) {
  GroupRecord group;
  if (Status found = find_group(snapshot, request.id(), group); !found) return found;
  const QueryClock clock{now_us(), request.utc_offset_seconds()};
  Filter filter;
  filter.require(Field::kGroup, group.number);
  if (Status sound = compile_query(snapshot, request.query(), clock, filter); !sound) return sound;
  Survey survey(snapshot, filter, clock, bounded(request.buckets(), kBuckets, kMostBuckets));
  describe_activity(snapshot, survey.measure_for_display({group.number})[0],
                    filter.since_us.value_or(clock.now_us - kDayUs), *response.mutable_group());
  survey.timeline().describe(*response.mutable_buckets());
  return {};
}

Status answer(Snapshot& snapshot, const v1::GetStatusRequest&, v1::GetStatusResponse& response) {
  response.set_version(EPITAPH_VERSION);
  snapshot.sql().run("SELECT count(*), CAST(sum(total) AS BIGINT) FROM crash_groups", {},
                     [&](const sql::Row& row) {
                       response.set_groups(row.number(0));
                       response.set_count(row.number(1));
                     });
  response.set_database_bytes(snapshot.sql().used_bytes());
  return {};
}

}  // namespace epitaph
