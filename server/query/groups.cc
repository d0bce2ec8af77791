// Ranking and describing groups.
#include <fmt/format.h>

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
constexpr size_t kScratchBytes = 4 << 20;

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

// Where one group's totals lie: three that are stored plus one, then a bit for each host, and then
// counts by service and by time. The sizes are rounded up, so that a new host seldom changes them.
struct Layout {
  static constexpr size_t kLastTime = 0;
  static constexpr size_t kLatestTime = 1;  // of a stored report
  static constexpr size_t kLatestSequence = 2;
  static constexpr size_t kHosts = 3;

  Layout(Snapshot& snapshot, const Timeline& timeline)
      : services(kHosts + std::bit_ceil(snapshot.last_code(Field::kHost) / 64 + size_t{1})),
        buckets(services + std::bit_ceil(snapshot.last_code(Field::kService) + size_t{1})),
        size(buckets + timeline.size()) {}

  size_t services;
  size_t buckets;
  size_t size;
};

// One request's matches, and how to tell about groups from them.
class Survey {
 public:
  Survey(Snapshot& snapshot, const Filter& filter, QueryClock clock, uint32_t buckets)
      : snapshot_(snapshot),
        scan_(snapshot, filter),
        timeline_(scan_, clock, bounded(buckets, 24, 200)),
        new_since_us_(filter.since_us.value_or(clock.now_us - kDayUs)),
        layout_(snapshot, timeline_) {}

  Scan& scan() { return scan_; }
  const Timeline& timeline() const { return timeline_; }

  // In order of number. It takes as few passes as the bound on memory allows: as a rule, one.
  std::vector<Activity> measure(std::vector<uint32_t> numbers) {
    std::ranges::sort(numbers);
    std::vector<Activity> activities;
    const size_t at_once = kScratchBytes / sizeof(uint64_t) / layout_.size + 1;
    for (size_t first = 0; first < numbers.size(); first += at_once) {
      const auto some =
          std::span(numbers).subspan(first, std::min(at_once, numbers.size() - first));
      const Numbers totals = totals_of(some);
      for (size_t slot = 0; slot < some.size(); ++slot) {
        activities.push_back(
            activity_of(some[slot], std::span(totals).subspan(slot * layout_.size)));
      }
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
  Numbers totals_of(std::span<const uint32_t> numbers) {
    // Rows of other groups go to a spare slot, which is cheaper than a branch for each row.
    std::vector<size_t> starts(numbers.back() + size_t{2}, numbers.size() * layout_.size);
    for (size_t slot = 0; slot < numbers.size(); ++slot)
      starts[numbers[slot]] = slot * layout_.size;
    auto newer = std::strong_ordering::equal;
    const auto combine = [&](size_t index, uint64_t& total, uint64_t part) {
      const size_t place = index % layout_.size;
      if (place >= layout_.services) {
        total += part;
      } else if (place >= Layout::kHosts) {
        total |= part;
      } else if (place == Layout::kLatestSequence && newer != 0) {
        total = newer > 0 ? part : total;
      } else {
        newer = part <=> total;
        total = std::max(total, part);
      }
    };
    return scan_.fold(
        fmt::format("groups {} {} {} {} {}", layout_.services, layout_.buckets, layout_.size,
                    timeline_.name(), fmt::join(numbers, " ")),
        (numbers.size() + 1) * layout_.size,
        [&](const Matches& matches, Numbers& totals) { add(matches, starts, totals); }, combine);
  }

  void add(const Matches& matches, std::span<const size_t> starts, Numbers& totals) {
    const Segment segment = matches.segment;
    const auto groups = snapshot_.column(segment, Field::kGroup);
    const auto weights = snapshot_.column(segment, Field::kWeight);
    const auto hosts = snapshot_.column(segment, Field::kHost);
    const auto services = snapshot_.column(segment, Field::kService);
    const auto stored = snapshot_.column(segment, Field::kStored);
    const auto times = snapshot_.times(segment);
    const Layout layout = layout_;
    Timeline timeline = timeline_;
    for (const uint16_t row : matches.rows) {
      uint64_t* own = &totals[starts[std::min<size_t>(groups[row], starts.size() - 1)]];
      const size_t host = std::min<size_t>(hosts[row], (layout.services - Layout::kHosts) * 64 - 1);
      const int64_t time_us = times[row];
      const uint64_t weight = weights[row];
      own[Layout::kHosts + host / 64] |= uint64_t{1} << host % 64;
      own[std::min(layout.services + services[row], layout.buckets - 1)] += weight;
      own[layout.buckets + timeline.bucket_of(time_us)] += weight;
      const uint64_t moment = time_us + 1;
      own[Layout::kLastTime] = std::max(own[Layout::kLastTime], moment);
      const bool is_latest = stored[row] && moment >= own[Layout::kLatestTime];
      own[Layout::kLatestTime] = is_latest ? moment : own[Layout::kLatestTime];
      own[Layout::kLatestSequence] =
          is_latest ? segment.sequence(row) + 1 : own[Layout::kLatestSequence];
    }
  }

  Activity activity_of(uint32_t number, std::span<const uint64_t> own) const {
    const auto services = own.subspan(layout_.services, layout_.buckets - layout_.services);
    Activity activity{number, std::reduce(services.begin(), services.end()),
                      static_cast<int64_t>(own[Layout::kLastTime]) - 1,
                      static_cast<int64_t>(own[Layout::kLatestSequence]) - 1};
    for (size_t word = Layout::kHosts; word < layout_.services; ++word)
      activity.hosts += std::popcount(own[word]);
    activity.hosts -= own[Layout::kHosts] & 1;  // code zero is no host
    activity.services = most_frequent(services, services.size());
    activity.service_count = activity.services.size();
    activity.services.resize(std::min(activity.services.size(), kServicesNamed));
    activity.sparkline.assign(own.begin() + layout_.buckets, own.begin() + layout_.size);
    return activity;
  }

  Snapshot& snapshot_;
  Scan scan_;
  Timeline timeline_;
  int64_t new_since_us_;
  Layout layout_;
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
  const auto activities = survey.measure(page);
  for (const uint32_t number : page) {
    survey.describe(*std::ranges::find(activities, number, &Activity::number),
                    *response.add_groups());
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
  Survey survey(snapshot, filter, clock, request.buckets());
  survey.describe(survey.measure({group.number})[0], *response.mutable_group());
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
