// Counts over time, top values, and what sets a group apart.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <unordered_map>

#include "schema/text/text.h"
#include "server/query/answers.h"
#include "server/query/keys.h"
#include "server/query/paging.h"
#include "server/query/syntax.h"
#include "server/query/tallies.h"

namespace epitaph {
namespace {

constexpr size_t kReleasesMarked = 30;
constexpr size_t kMostFields = 32;
constexpr size_t kDistinctions = 10;
constexpr size_t kReportsSearchedForKeys = 50;

// Three numbers for each release of each service: both codes, the first time and the count.
Numbers sight_releases(Snapshot& snapshot, const Part& part) {
  Numbers sightings;
  for (const Rollup& rollup : part.rollups) {
    for (const auto& [service, release, first_us, count] : rollup.sightings()) {
      sightings.insert(sightings.end(),
                       {uint64_t{service} << 32 | release, static_cast<uint64_t>(first_us), count});
    }
  }
  if (part.matches.empty()) return sightings;
  std::unordered_map<uint64_t, size_t> places;
  // A small direct-mapped cache in front of `places`.
  std::vector<std::pair<uint64_t, size_t>> recent(4096);
  for (const Matches* matches : part.matches) {
    const auto services = snapshot.column(matches->segment, Field::kService);
    const auto releases = snapshot.column(matches->segment, Field::kRelease);
    const auto weights = snapshot.column(matches->segment, Field::kWeight);
    const auto times = snapshot.times(matches->segment);
    for (const uint16_t row : matches->rows) {
      if (releases[row] == 0) continue;
      const uint64_t key = uint64_t{services[row]} << 32 | releases[row];
      auto& [cached, place] = recent[key * 0x9e3779b97f4a7c15 >> 52];
      if (cached != key) {
        const auto [entry, is_new] = places.try_emplace(key, sightings.size());
        if (is_new) sightings.insert(sightings.end(), {key, UINT64_MAX, 0});
        cached = key;
        place = entry->second;
      }
      sightings[place + 1] = std::min<uint64_t>(sightings[place + 1], times[row]);
      sightings[place + 2] += weights[row];
    }
  }
  return sightings;
}

// Looks back before the range too: a release that was there already did not appear within it.
void mark_releases(Snapshot& snapshot, Filter filter, v1::CountOverTimeResponse& response) {
  const int64_t since_us = std::exchange(filter.since_us, std::nullopt).value_or(0);
  std::map<uint64_t, Sighting> by_key;
  Scan scan(snapshot, filter);
  scan.for_each_part(
      {"releases", scan.matching_rollups()},
      [&](const Part& part) { return sight_releases(snapshot, part); },
      [&](const Numbers& part) {
        for (size_t at = 0; at < part.size(); at += 3) {
          const Sighting first{static_cast<uint32_t>(part[at] >> 32),
                               static_cast<uint32_t>(part[at]), INT64_MAX};
          Sighting& known = by_key.try_emplace(part[at], first).first->second;
          known.first_us = std::min<int64_t>(known.first_us, part[at + 1]);
          known.count += part[at + 2];
        }
      });
  std::vector<Sighting> sightings;
  for (const auto& [key, sighting] : by_key) {
    if (sighting.first_us >= since_us) sightings.push_back(sighting);
  }
  std::ranges::stable_sort(sightings, std::greater(), &Sighting::count);
  sightings.resize(std::min(sightings.size(), kReleasesMarked));
  std::ranges::stable_sort(sightings, {}, &Sighting::first_us);
  for (const Sighting& sighting : sightings) {
    auto& release = *response.add_releases();
    release.set_service(snapshot.value({Field::kService, sighting.service}));
    release.set_release(snapshot.value({Field::kRelease, sighting.release}));
    release.set_first_seen_us(sighting.first_us);
    release.set_count(sighting.count);
  }
}

// A key as it is typed, and its field.
using NamedField = std::pair<std::string, Field>;

// The facts about where a crash happened, and the annotations that have a repeated value among the
// group's last reports. The signal and the like are left out: they are what made the group.
std::vector<NamedField> fields_to_compare(Snapshot& snapshot, const Filter& group,
                                          uint64_t crashes) {
  std::vector<NamedField> fields;
  for (const char* name :
       {"service", "release", "jvm", "host", "gc", "arch", "cpu", "os", "kernel"}) {
    fields.emplace_back(name, std::ranges::find(built_in_keys(), name, &Key::name)->field);
  }
  std::set<Term> seen;
  std::set<Field> annotations;
  const size_t wanted = std::min(crashes, kReportsSearchedForKeys);
  size_t searched = 0;
  for (const Segment& segment : snapshot.segments_newest_first()) {
    if (searched == wanted) break;
    const Rows rows = group.select(snapshot, segment);
    for (auto row = rows.rbegin(); row != rows.rend() && searched < wanted; ++row, ++searched) {
      const auto record = snapshot.report(segment.sequence(*row)).value_or(ReportRecord{});
      for (const Term& term : record.terms) {
        if (term.field > Field::kAnnotation && !seen.insert(term).second)
          annotations.insert(term.field);
      }
    }
  }
  for (const Field field : annotations) {
    if (fields.size() == kMostFields) break;
    const std::string name = snapshot.value({Field::kAnnotation, annotation_key_code(field)});
    fields.emplace_back(annotation_key(name), field);
  }
  return fields;
}

// Whether so many of the group having a value is worth telling, given its share among the others:
// a wide gap, which chance would rarely bring about.
bool stands_out(double in_group, double group_size, double in_all, double all_size) {
  const double others = all_size - group_size;
  if (others <= 0) return false;
  const double gap = in_group / group_size - (in_all - in_group) / others;
  const double pooled = in_all / all_size;
  const double deviation = std::sqrt(pooled * (1 - pooled) * (1 / group_size + 1 / others));
  return in_group >= 2 && gap >= 0.2 && gap >= 2 * deviation;
}

}  // namespace

Status answer(Snapshot& snapshot, const v1::CountOverTimeRequest& request,
              v1::CountOverTimeResponse& response) {
  const QueryClock clock{now_us(), request.utc_offset_seconds()};
  Filter filter;
  if (Status sound = compile_query(snapshot, request.query(), clock, filter); !sound) return sound;
  Scan scan(snapshot, filter);
  Timeline timeline(scan, clock, bounded(request.buckets(), 60, 1000));
  Question question{"counts " + timeline.name()};
  if (timeline.suits_rollups()) question.rollups = scan.matching_rollups();
  const auto add_rows = [&](const Matches& matches, Numbers& totals) {
    const auto weights = snapshot.column(matches.segment, Field::kWeight);
    const auto times = snapshot.times(matches.segment);
    for (const uint16_t row : matches.rows) totals[timeline.bucket_of(times[row])] += weights[row];
  };
  const auto add_rollup = [&](const Rollup& rollup, Numbers& totals) {
    timeline.add(rollup, totals.data());
  };
  const Numbers counts = scan.fold(question, {timeline.size(), add_rows, add_rollup});
  timeline.describe(*response.mutable_buckets());
  response.mutable_counts()->Add(counts.begin(), counts.end());
  response.set_count(std::reduce(counts.begin(), counts.end()));
  mark_releases(snapshot, filter, response);
  return {};
}

Status answer(Snapshot& snapshot, const v1::TopValuesRequest& request,
              v1::TopValuesResponse& response) {
  Filter filter;
  const QueryClock clock{now_us(), request.utc_offset_seconds()};
  if (Status sound = compile_query(snapshot, request.query(), clock, filter); !sound) return sound;
  std::vector<std::string> names(request.fields().begin(), request.fields().end());
  if (names.empty()) names = {"service", "release", "signal", "kind", "jvm", "host"};
  if (names.size() > kMostFields) {
    return Status::invalid(fmt::format("one call may count up to {} fields", kMostFields));
  }
  Scan scan(snapshot, filter);
  response.set_count(total_of(scan));
  for (const std::string& typed : names) {
    const ParsedQuery parsed = parse_query(typed + ":");
    const std::string name = parsed.words.size() == 1 ? parsed.words[0].key : "";
    const auto key = find_key(snapshot, name);
    if (!key)
      return Status::invalid(unknown_key_message(typed, nearest(name, key_names(snapshot))));
    if (!key->countable() && key->type != Key::kGroup) {
      return Status::invalid(fmt::format("the values of '{}' cannot be counted", name));
    }
    const auto counts = tally(scan, key->field);
    auto& field = *response.add_fields();
    field.set_field(typed);
    field.set_distinct(std::count_if(counts.begin() + 1, counts.end(), std::identity()));
    for (const uint32_t code : most_frequent(counts, bounded(request.limit(), 5, 1000))) {
      auto& value = *field.add_values();
      value.set_value(key->type == Key::kGroup ? snapshot.group(code).value_or(GroupRecord{}).id
                                               : snapshot.value({key->field, code}));
      value.set_count(counts[code]);
      value.set_term(typed + ':' + quoted_for_query(value.value()));
    }
  }
  return {};
}

Status answer(Snapshot& snapshot, const v1::CompareGroupRequest& request,
              v1::CompareGroupResponse& response) {
  GroupRecord record;
  if (Status found = find_group(snapshot, request.id(), record); !found) return found;
  Filter filter;
  const QueryClock clock{now_us(), request.utc_offset_seconds()};
  if (Status sound = compile_query(snapshot, request.query(), clock, filter); !sound) return sound;
  Scan all(snapshot, filter);
  filter.require(Field::kGroup, record.number);
  Scan group(snapshot, filter);
  response.set_group_count(total_of(group));
  response.set_overall_count(total_of(all));
  const auto group_size = static_cast<double>(response.group_count());
  const auto all_size = static_cast<double>(response.overall_count());

  auto& distinctions = *response.mutable_distinctions();
  for (const auto& [name, field] : fields_to_compare(snapshot, filter, response.group_count())) {
    const auto in_group = tally(group, field);
    Numbers in_all;
    for (const uint32_t code : most_frequent(in_group, 5)) {
      const auto count = static_cast<double>(in_group[code]);
      if (!stands_out(count, group_size, count, all_size)) break;
      if (in_all.empty()) in_all = tally(all, field);
      const auto overall = static_cast<double>(code < in_all.size() ? in_all[code] : 0);
      if (!stands_out(count, group_size, overall, all_size)) continue;
      auto& distinction = *distinctions.Add();
      distinction.set_field(name);
      distinction.set_value(snapshot.value({field, code}));
      distinction.set_term(name + ':' + quoted_for_query(distinction.value()));
      distinction.set_group_share(count / group_size);
      distinction.set_overall_share(overall / all_size);
    }
  }
  std::stable_sort(distinctions.begin(), distinctions.end(), [](const auto& a, const auto& b) {
    return a.group_share() - a.overall_share() > b.group_share() - b.overall_share();
  });
  while (std::cmp_greater(distinctions.size(), kDistinctions)) distinctions.RemoveLast();
  return {};
}

}  // namespace epitaph
