#include "server/query/survey.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>

namespace epitaph {
namespace {

constexpr size_t kServicesNamed = 5;
constexpr size_t kScratchBytes = 4 << 20;

// Where one group's totals lie: two that are stored plus one, then a bit for each host, and then
// counts by service and by time. The sizes are rounded up, so that a new host seldom changes them.
struct Layout {
  static constexpr size_t kLastTime = 0;
  static constexpr size_t kLatestSequence = 1;
  static constexpr size_t kHosts = 2;

  Layout(Snapshot& snapshot, const Timeline& timeline)
      : services(kHosts + std::bit_ceil(snapshot.last_code(Field::kHost) / 64 + size_t{1})),
        buckets(services + std::bit_ceil(snapshot.last_code(Field::kService) + size_t{1})),
        size(buckets + timeline.size()) {}

  void mark_host(uint64_t* own, uint64_t code) const {
    const size_t host = std::min(code, (services - kHosts) * 64 - 1);
    own[kHosts + host / 64] |= uint64_t{1} << host % 64;
  }
  void count_service(uint64_t* own, uint64_t code, uint64_t count) const {
    own[services + std::min(code, buckets - services - 1)] += count;
  }
  static void note_time(uint64_t* own, int64_t time_us, int64_t sequence) {
    const uint64_t moment = time_us + 1;
    const bool is_latest = std::pair<uint64_t, uint64_t>(moment, sequence + 1) >
                           std::pair(own[kLastTime], own[kLatestSequence]);
    own[kLatestSequence] = is_latest ? sequence + 1 : own[kLatestSequence];
    own[kLastTime] = std::max(own[kLastTime], moment);
  }

  size_t services;
  size_t buckets;
  size_t size;
};

// `starts` has the place of each group's totals.
void add_rows(Snapshot& snapshot, const Matches& matches, const Layout layout, Timeline timeline,
              std::span<const size_t> starts, Numbers& totals) {
  const Segment segment = matches.segment;
  const auto groups = snapshot.column(segment, Field::kGroup);
  const auto weights = snapshot.column(segment, Field::kWeight);
  const auto hosts = snapshot.column(segment, Field::kHost);
  const auto services = snapshot.column(segment, Field::kService);
  const auto times = snapshot.times(segment);
  for (const uint16_t row : matches.rows) {
    uint64_t* own = &totals[starts[std::min<size_t>(groups[row], starts.size() - 1)]];
    const int64_t time_us = times[row];
    const uint64_t weight = weights[row];
    layout.mark_host(own, hosts[row]);
    layout.count_service(own, services[row], weight);
    own[layout.buckets + timeline.bucket_of(time_us)] += weight;
    Layout::note_time(own, time_us, segment.sequence(row));
  }
}

void add_rollup(const Rollup& rollup, const Layout layout, Timeline timeline, uint64_t* own) {
  rollup.for_each(Field::kHost, [&](uint64_t code, uint64_t) { layout.mark_host(own, code); });
  rollup.for_each(Field::kService,
                  [&](uint64_t code, uint64_t count) { layout.count_service(own, code, count); });
  timeline.add(rollup, own + layout.buckets);
  const auto [time_us, sequence] = rollup.latest();
  Layout::note_time(own, time_us, sequence);
}

Numbers totals_of(Scan& scan, const Timeline& timeline, const Layout& layout,
                  std::span<const uint32_t> numbers) {
  // Rows of other groups go to a spare slot, which is cheaper than a branch for each row.
  std::vector<size_t> starts(numbers.back() + size_t{2}, numbers.size() * layout.size);
  for (size_t slot = 0; slot < numbers.size(); ++slot) starts[numbers[slot]] = slot * layout.size;
  Question question{fmt::format("groups {} {} {} {} {}", layout.services, layout.buckets,
                                layout.size, timeline.name(), fmt::join(numbers, " "))};
  if (scan.suits_rollups() && timeline.suits_rollups()) {
    std::ranges::copy_if(numbers, std::back_inserter(question.rollups), [&](uint32_t group) {
      return scan.filter().allows(Field::kGroup, group);
    });
  }
  auto newer = std::strong_ordering::equal;
  const auto combine = [&](size_t index, uint64_t& total, uint64_t part) {
    const size_t place = index % layout.size;
    if (place >= layout.services) {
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
  return scan.fold(question,
                   {(numbers.size() + 1) * layout.size,
                    [&](const Matches& matches, Numbers& totals) {
                      add_rows(scan.snapshot(), matches, layout, timeline, starts, totals);
                    },
                    [&](const Rollup& rollup, Numbers& totals) {
                      add_rollup(rollup, layout, timeline, &totals[starts[rollup.group()]]);
                    },
                    combine});
}

Activity activity_of(uint32_t number, const Layout& layout, std::span<const uint64_t> own) {
  const auto services = own.subspan(layout.services, layout.buckets - layout.services);
  const auto buckets = own.subspan(layout.buckets, layout.size - layout.buckets);
  Activity activity{number, std::reduce(buckets.begin(), buckets.end()),
                    static_cast<int64_t>(own[Layout::kLastTime]) - 1,
                    static_cast<int64_t>(own[Layout::kLatestSequence]) - 1};
  for (size_t word = Layout::kHosts; word < layout.services; ++word)
    activity.hosts += std::popcount(own[word]);
  activity.hosts -= own[Layout::kHosts] & 1;  // code zero is no host
  activity.services = most_frequent(services, services.size());
  activity.service_count = activity.services.size();
  activity.services.resize(std::min(activity.services.size(), kServicesNamed));
  activity.sparkline.assign(buckets.begin(), buckets.end());
  return activity;
}

// It takes as few passes as the bound on memory allows: as a rule, one.
std::vector<Activity> activities_of(Scan& scan, const Timeline& timeline,
                                    std::span<const uint32_t> numbers) {
  const Layout layout(scan.snapshot(), timeline);
  std::vector<Activity> activities;
  const size_t at_once = kScratchBytes / sizeof(uint64_t) / layout.size + 1;
  for (size_t first = 0; first < numbers.size(); first += at_once) {
    const auto some = numbers.subspan(first, std::min(at_once, numbers.size() - first));
    const Numbers totals = totals_of(scan, timeline, layout, some);
    for (size_t slot = 0; slot < some.size(); ++slot) {
      activities.push_back(
          activity_of(some[slot], layout, std::span(totals).subspan(slot * layout.size)));
    }
  }
  return activities;
}

}  // namespace

std::vector<Activity> Survey::measure(std::vector<uint32_t> numbers) {
  std::ranges::sort(numbers);
  return activities_of(scan_, timeline_, numbers);
}

std::vector<Activity> Survey::measure_for_display(std::vector<uint32_t> numbers) {
  Snapshot& snapshot = scan_.snapshot();
  std::vector<Activity> activities = measure(std::move(numbers));
  std::vector<uint32_t> expired;
  for (Activity& activity : activities) {
    const auto latest = snapshot.report(activity.latest_sequence);
    if (latest && latest->stored) activity.latest_report = latest->id;
    if (latest && !latest->stored) expired.push_back(activity.number);
  }
  if (expired.empty()) return activities;
  // Roll-ups do not know what has expired, so that retention need not touch them.
  Filter filter = scan_.filter();
  filter.require(Field::kStored, 1);
  Scan stored(snapshot, std::move(filter));
  for (const Activity& found : activities_of(stored, timeline_, expired)) {
    std::ranges::lower_bound(activities, found.number, {}, &Activity::number)->latest_report =
        snapshot.report(found.latest_sequence).value_or(ReportRecord{}).id;
  }
  return activities;
}

}  // namespace epitaph
