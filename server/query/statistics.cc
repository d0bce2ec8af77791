// Counts over time, top values, and what sets a group apart.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "schema/text/text.h"
#include "server/query/answers.h"
#include "server/query/keys.h"
#include "server/query/paging.h"
#include "server/query/syntax.h"
#include "server/query/timeline.h"

namespace epitaph {
namespace {

constexpr size_t kReleasesMarked = 30;
constexpr size_t kNewestReleases = 10;
constexpr size_t kReleasesConsidered = 1000;
constexpr size_t kMostFields = 32;
constexpr size_t kDistinctions = 10;
constexpr double kLeastGap = 0.2;
constexpr size_t kReportsSearchedForKeys = 50;

// Looks back before the range too: a release that was there already did not appear within it.
void mark_releases(Reader& reader, const Search& search, const ValueCounts& counts,
                   v1::CountOverTimeResponse& response) {
  std::vector<std::string> pairs;
  for (auto& [pair, count] : most_frequent(counts, kReleasesConsidered))
    pairs.push_back(std::move(pair));
  auto first_times = reader.first_times_of_releases(search.at_any_time, pairs);
  std::erase_if(pairs, [&](const std::string& pair) {
    return !first_times.contains(pair) || first_times[pair] < search.since_us;
  });
  if (pairs.size() > kReleasesMarked) {
    // A release that has just come out has had no time to crash often.
    std::ranges::partial_sort(pairs.begin() + (kReleasesMarked - kNewestReleases),
                              pairs.begin() + kReleasesMarked, pairs.end(), std::greater(),
                              [&](const std::string& pair) { return first_times[pair]; });
    pairs.resize(kReleasesMarked);
  }
  for (const std::string& pair : pairs) {
    auto& release = *response.add_releases();
    release.set_service(pair.substr(0, pair.find(kPairSeparator)));
    release.set_release(pair.substr(pair.find(kPairSeparator) + 1));
    release.set_first_seen_us(first_times[pair]);
    release.set_count(counts.at(pair));
  }
  std::stable_sort(
      response.mutable_releases()->begin(), response.mutable_releases()->end(),
      [](const auto& a, const auto& b) { return a.first_seen_us() < b.first_seen_us(); });
}

// No term tells "Checkout" from "checkout", so they count as one, in the commoner spelling.
void merge_spellings(ValueCounts& counts) {
  std::map<std::string, ValueCounts> spellings;
  for (const auto& [value, count] : counts) {
    if (std::string lower = lower_case(value); lower != value)
      spellings[std::move(lower)][value] = count;
  }
  for (auto& [lower, alike] : spellings) {
    if (counts.contains(lower)) alike[lower] = counts[lower];
    uint64_t sum = 0;
    for (const auto& [value, count] : alike) sum += counts.extract(value).mapped();
    counts[most_frequent(alike, 1)[0].first] = sum;
  }
}

// The facts about where a crash happened, and the annotations that have a repeated value among the
// group's last reports. The signal and the like are left out: they are what made the group.
std::vector<std::string> keys_to_compare(Reader& reader, const Filter& group) {
  std::vector<std::string> keys = {"service", "release", "jvm",    "host",      "gc",  "arch",
                                   "cpu",     "os",      "kernel", "namespace", "node"};
  auto recent = reader.reports(group, Reader::Order::kNewest, kReportsSearchedForKeys);
  reader.load_annotations(recent);
  std::set<std::pair<std::string, std::string>> seen;
  for (const ReportRecord& record : recent) {
    for (const auto& annotation : record.annotations) {
      const std::string key = '@' + annotation.first;
      if (!seen.insert(annotation).second && keys.size() < kMostFields &&
          std::ranges::count(keys, key) == 0) {
        keys.push_back(key);
      }
    }
  }
  return keys;
}

// Whether so many of the group having a value is worth telling, given its share among the others:
// a wide gap, which chance would rarely bring about.
bool stands_out(double in_group, double group_size, double in_all, double all_size) {
  const double others = all_size - group_size;
  if (others <= 0) return false;
  const double gap = in_group / group_size - (in_all - in_group) / others;
  const double pooled = in_all / all_size;
  const double deviation = std::sqrt(pooled * (1 - pooled) * (1 / group_size + 1 / others));
  return in_group >= 2 && gap >= kLeastGap && gap >= 2 * deviation;
}

}  // namespace

Status answer(Reader& reader, const v1::CountOverTimeRequest& request,
              v1::CountOverTimeResponse& response) {
  Search search(clock_of(request));
  if (Status sound = compile_query(reader, request.query(), search); !sound) return sound;
  const Buckets buckets = choose_buckets(reader, search, bounded(request.buckets(), 60, 1000),
                                         *response.mutable_buckets());
  const Counts counts = reader.count({search.filter(), {std::string(kServiceReleaseKey)}, buckets});
  response.mutable_counts()->Add(counts.buckets.begin(), counts.buckets.end());
  response.set_count(counts.crashes);
  mark_releases(reader, search, counts.values[0], response);
  return {};
}

Status answer(Reader& reader, const v1::TopValuesRequest& request,
              v1::TopValuesResponse& response) {
  Search search(clock_of(request));
  if (Status sound = compile_query(reader, request.query(), search); !sound) return sound;
  std::vector<std::string> names(request.fields().begin(), request.fields().end());
  if (names.empty()) names = {"service", "release", "signal", "kind", "jvm", "host"};
  if (names.size() > kMostFields) {
    return Status::invalid(fmt::format("one call may count up to {} fields", kMostFields));
  }
  CountRequest wanted{search.filter()};
  std::vector<size_t> places;
  std::vector<Key::Type> types;
  for (const std::string& typed : names) {
    const ParsedQuery parsed = split_query(typed + ":*");
    const std::string name = parsed.words.size() == 1 ? parsed.words[0].key : "";
    const auto key = find_key(reader, name);
    if (!key) return Status::invalid(unknown_key_message(typed, nearest(name, key_names(reader))));
    if (!key->is_countable()) {
      return Status::invalid(fmt::format("the values of '{}' cannot be counted", name));
    }
    types.push_back(key->type);
    places.push_back(std::ranges::find(wanted.keys, key->stored_name()) - wanted.keys.begin());
    if (places.back() == wanted.keys.size()) wanted.keys.push_back(key->stored_name());
  }
  Counts counts = reader.count(wanted);
  std::ranges::for_each(counts.values, merge_spellings);
  response.set_count(counts.crashes);
  for (size_t index = 0; index < names.size(); ++index) {
    const ValueCounts& values = counts.values[places[index]];
    auto& field = *response.add_fields();
    field.set_field(names[index]);
    field.set_distinct(values.size());
    for (const auto& [text, count] : most_frequent(values, bounded(request.limit(), 5, 1000))) {
      auto& value = *field.add_values();
      value.set_value(text);
      value.set_count(count);
      value.set_term(term_for(types[index], names[index], text));
    }
  }
  return {};
}

Status answer(Reader& reader, const v1::CompareGroupRequest& request,
              v1::CompareGroupResponse& response) {
  GroupRecord record;
  if (Status found = find_group(reader, request.id(), record); !found) return found;
  Search search(clock_of(request));
  if (Status sound = compile_query(reader, request.query(), search); !sound) return sound;
  const Filter own = Filter::groups({record.id}) && search.filter();
  const std::vector<std::string> keys = keys_to_compare(reader, own);
  const Counts group = reader.count({own, keys});
  const auto group_size = static_cast<double>(group.crashes);

  // Only a value that is common in the group is worth counting in all reports.
  CountRequest common{search.filter()};
  std::vector<const ValueCounts*> in_group;
  for (size_t index = 0; index < keys.size(); ++index) {
    const auto top = most_frequent(group.values[index], 1);
    if (top.empty() || static_cast<double>(top[0].second) < kLeastGap * group_size) continue;
    common.keys.push_back(keys[index]);
    in_group.push_back(&group.values[index]);
  }
  Counts all = reader.count(common);
  const auto all_size = static_cast<double>(all.crashes);
  response.set_group_count(group.crashes);
  response.set_overall_count(all.crashes);

  auto& distinctions = *response.mutable_distinctions();
  for (size_t index = 0; index < common.keys.size(); ++index) {
    const std::string& key = common.keys[index];
    const std::string name = key.starts_with('@') ? annotation_key(key.substr(1)) : key;
    for (const auto& [value, crashes] : most_frequent(*in_group[index], 5)) {
      const auto count = static_cast<double>(crashes);
      const auto overall = static_cast<double>(all.values[index][value]);
      if (!stands_out(count, group_size, overall, all_size)) continue;
      auto& distinction = *distinctions.Add();
      distinction.set_field(name);
      distinction.set_value(value);
      distinction.set_term(term_for(find_key(reader, key)->type, name, value));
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
