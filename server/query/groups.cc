// Ranking and describing groups.
#include <algorithm>
#include <bit>
#include <numeric>

#include "schema/text/text.h"
#include "server/query/answers.h"
#include "server/query/paging.h"
#include "server/query/tallies.h"

namespace epitaph {
namespace {

constexpr size_t kServicesNamed = 5;
constexpr size_t kScratchBytes = 16 << 20;

// What the matches say about one group.
struct Activity {
  uint32_t number = 0;
  uint64_t count = 0;
  int64_t last_us = 0;
  int64_t latest_stored = -1;
  uint64_t hosts = 0;
  uint64_t service_count = 0;
  std::vector<uint32_t> services;
  std::vector<uint64_t> sparkline;
};

// One request's matches, and how to tell about groups from them.
class Survey {
 public:
  Survey(Snapshot& snapshot, const Filter& filter, QueryClock clock, uint32_t buckets)
      : snapshot_(snapshot),
        selection_(select_all(snapshot, filter)),
        timeline_(snapshot, filter, selection_, clock, bounded(buckets, 24, 200)),
        new_since_us_(filter.since_us.value_or(clock.now_us - kDayUs)),
        last_host_(snapshot.last_code(Field::kHost)),
        last_service_(snapshot.last_code(Field::kService)) {}

  const Selection& selection() const { return selection_; }
  const Timeline& timeline() const { return timeline_; }

  // In as few passes over the matches as the bound on memory allows: as a rule, one.
  std::vector<Activity> measure(std::span<const uint32_t> numbers) {
    std::vector<Activity> activities;
    activities.reserve(numbers.size());
    for (const uint32_t number : numbers) activities.push_back({number});
    const size_t at_once = kScratchBytes / (last_host_ / 8 + (last_service_ + size_t{2}) * 8) + 1;
    for (size_t first = 0; first < numbers.size(); first += at_once) {
      measure_at_once(
          std::span(activities).subspan(first, std::min(at_once, numbers.size() - first)));
    }
    return activities;
  }

  void describe(const Activity& activity, v1::Group& group) {
    describe_group(snapshot_.group(activity.number).value_or(GroupRecord{}), group);
    group.set_count(activity.count);
    group.set_hosts(activity.hosts);
    group.set_service_count(activity.service_count);
    for (const uint32_t code : activity.services) {
      group.add_services(snapshot_.value({Field::kService, code}));
    }
    group.mutable_sparkline()->Add(activity.sparkline.begin(), activity.sparkline.end());
    group.set_latest_report(snapshot_.report(activity.latest_stored).value_or(ReportRecord{}).id);
    group.set_is_new(group.first_seen_us() >= new_since_us_);
  }

 private:
  void measure_at_once(std::span<Activity> activities) {
    // Rows of other groups go to a spare slot, which is cheaper than a branch for each row.
    const auto spare = static_cast<uint32_t>(activities.size());
    const uint32_t beyond = std::ranges::max(activities, {}, &Activity::number).number + 1;
    std::vector<uint32_t> slots(beyond + size_t{1}, spare);
    for (uint32_t slot = 0; slot < spare; ++slot) slots[activities[slot].number] = slot;
    const size_t host_words = last_host_ / 64 + 1;
    const size_t service_slots = last_service_ + size_t{1};
    const size_t buckets = timeline_.size();
    std::vector<uint64_t> hosts((spare + 1) * host_words);
    std::vector<uint64_t> services((spare + 1) * service_slots);
    std::vector<uint64_t> sparklines((spare + 1) * buckets);
    std::vector<int64_t> settled(spare + 1, -1);
    settled[spare] = INT64_MAX;

    Timeline timeline = timeline_;
    const uint32_t last_host = last_host_;
    const uint32_t last_service = last_service_;
    // Newest first, so that a group's latest report is soon settled.
    for (auto matches = selection_.rbegin(); matches != selection_.rend(); ++matches) {
      const auto& [segment, rows] = *matches;
      const auto groups = snapshot_.column(segment, Field::kGroup);
      const auto weights = snapshot_.column(segment, Field::kWeight);
      const auto host_of = snapshot_.column(segment, Field::kHost);
      const auto service_of = snapshot_.column(segment, Field::kService);
      const auto times = snapshot_.times(segment);
      std::optional<Column<uint32_t>> stored;
      for (const uint16_t row : rows) {
        const size_t slot = slots[std::min(groups[row], beyond)];
        const uint32_t host = std::min(host_of[row], last_host);
        const int64_t time_us = times[row];
        const uint64_t weight = weights[row];
        hosts[slot * host_words + host / 64] |= uint64_t{1} << host % 64;
        services[slot * service_slots + std::min(service_of[row], last_service)] += weight;
        sparklines[slot * buckets + timeline.bucket_of(time_us)] += weight;
        if (time_us < settled[slot]) continue;
        Activity& activity = activities[slot];
        activity.last_us = std::max(activity.last_us, time_us);
        if (!stored) stored = snapshot_.column(segment, Field::kStored);
        if (!(*stored)[row]) continue;
        if (time_us > settled[slot] || segment.sequence(row) > activity.latest_stored) {
          activity.latest_stored = segment.sequence(row);
        }
        settled[slot] = time_us;
      }
    }

    for (size_t slot = 0; slot < spare; ++slot) {
      Activity& activity = activities[slot];
      const auto own_hosts = std::span(hosts).subspan(slot * host_words, host_words);
      const auto own_services = std::span(services).subspan(slot * service_slots, service_slots);
      own_hosts[0] &= ~uint64_t{1};
      for (const uint64_t word : own_hosts) activity.hosts += std::popcount(word);
      activity.count = std::reduce(own_services.begin(), own_services.end());
      activity.services = most_frequent(own_services, service_slots);
      activity.service_count = activity.services.size();
      activity.services.resize(std::min(activity.services.size(), kServicesNamed));
      activity.sparkline.assign(&sparklines[slot * buckets], &sparklines[slot * buckets] + buckets);
    }
  }

  Snapshot& snapshot_;
  Selection selection_;
  Timeline timeline_;
  int64_t new_since_us_;
  uint32_t last_host_;
  uint32_t last_service_;
};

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
  Cursor cursor{now_us(), snapshot.next_sequence()};
  if (Status resumed = cursor.resume(request.page_token()); !resumed) return resumed;
  const QueryClock clock{cursor.now_us, request.utc_offset_seconds()};
  Filter filter{.end_sequence = cursor.end_sequence};
  if (Status sound = compile_query(snapshot, request.query(), clock, filter); !sound) return sound;

  Survey survey(snapshot, filter, clock, request.buckets());
  const auto counts = tally(snapshot, survey.selection(), Field::kGroup);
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
  for (const Activity& activity : survey.measure(page))
    survey.describe(activity, *response.add_groups());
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
  Survey survey(snapshot, filter, clock, request.buckets());
  survey.describe(survey.measure({&group.number, 1})[0], *response.mutable_group());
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
