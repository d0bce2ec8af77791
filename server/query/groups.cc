// Ranking and describing groups.
#include <algorithm>
#include <charconv>

#include "schema/text/text.h"
#include "server/query/answers.h"
#include "server/query/keys.h"
#include "server/query/paging.h"
#include "server/query/timeline.h"

namespace epitaph {
namespace {

using Request = v1::ListGroupsRequest;

constexpr size_t kBuckets = 24;
constexpr size_t kMostBuckets = 200;
constexpr size_t kServicesNamed = 5;

// A group's counts have hosts first, and then services.
CountRequest details(Filter filter, Buckets buckets) {
  return {std::move(filter), {"host", "service"}, buckets};
}

void describe(const GroupRecord& record, const Counts& ever, const ReleaseName& first, size_t notes,
              v1::Group& group) {
  group.set_id(record.id);
  group.set_title(record.title);
  for (std::string_view parts = record.signature; !parts.empty();) {
    group.add_signature(std::string(take_line(parts)));
  }
  group.set_state(static_cast<v1::Group::State>(record.state));
  group.set_state_time_us(record.state_time_us);
  group.set_resolved_in(record.resolved_in);
  group.set_ignored_until_us(record.ignored_until_us);
  group.set_owner(record.owner);
  group.set_ticket(record.ticket);
  group.set_note_count(notes);
  group.set_total(ever.crashes);
  group.set_first_ever_us(ever.first_us);
  group.set_first_service(first.service);
  group.set_first_release(first.release);
}

// Each of the groups gets its part of the counts, which come from details().
void describe_matches(Reader& reader, const Search& search, const std::vector<std::string>& ids,
                      const CountsByGroup& counts, const std::function<v1::Group*()>& next_group) {
  std::map<std::string, int64_t> last_times;
  for (const std::string& id : ids) {
    if (counts.contains(id)) last_times[id] = counts.at(id).last_us;
  }
  auto records = reader.groups(ids);
  CountsByGroup ever = reader.count_by_group({Filter::groups(ids)});
  auto first_releases = reader.first_releases(ids);
  auto notes = reader.note_counts(ids);
  auto latest = reader.latest_reports(search.filter(), last_times);
  const auto new_ones = reader.groups_matching(Filter::groups(ids) && search.new_groups);
  for (const std::string& id : ids) {
    v1::Group& group = *next_group();
    describe(records[id], ever[id], first_releases[id], notes[id], group);
    group.set_is_new(std::ranges::binary_search(new_ones, id));
    if (!counts.contains(id)) continue;
    const Counts& own = counts.at(id);
    group.set_count(own.crashes);
    group.set_first_seen_us(own.first_us);
    group.set_last_seen_us(own.last_us);
    group.set_hosts(own.values[0].size());
    group.set_service_count(own.values[1].size());
    for (const auto& [name, count] : most_frequent(own.values[1], kServicesNamed)) {
      group.add_services(name);
    }
    group.mutable_sparkline()->Add(own.buckets.begin(), own.buckets.end());
    group.set_latest_report(latest[id]);
  }
}

// Of two that rank alike, the newer comes first.
Cursor::SortKey sort_key(const std::string& id, const Counts& counts, Request::Order order) {
  const auto rank = order == Request::LAST_SEEN    ? counts.last_us
                    : order == Request::FIRST_SEEN ? counts.first_us
                    : order == Request::HOSTS      ? std::ssize(counts.values[0])
                                                   : static_cast<int64_t>(counts.crashes);
  uint64_t number = 0;
  std::from_chars(id.data(), id.data() + id.size(), number, 16);
  return {rank, counts.first_us, static_cast<int64_t>(number)};
}

}  // namespace

Status find_group(Reader& reader, std::string_view prefix, GroupRecord& group) {
  const std::string id = lower_case(trimmed(prefix));
  if (!is_hex(id)) {
    return Status::invalid(
        fmt::format("'{}' is not a group's id, which is made of hex digits", prefix));
  }
  const auto ids = reader.groups_with_prefix(id);
  if (ids.size() > 1) {
    return Status::invalid(fmt::format("'{}' starts the ids of {} groups", id, ids.size()));
  }
  if (ids.empty()) {
    return Status::not_found(fmt::format("no group has an id that starts with '{}'", id));
  }
  group = reader.groups(ids)[ids[0]];
  return {};
}

void describe_group(Reader& reader, const GroupRecord& record, v1::Group& group) {
  const Counts ever = reader.count_by_group({Filter::groups({record.id})})[record.id];
  describe(record, ever, reader.first_releases({record.id})[record.id],
           reader.note_counts({record.id})[record.id], group);
  group.set_first_seen_us(ever.first_us);
  group.set_last_seen_us(ever.last_us);
}

void describe_note(const NoteRecord& record, v1::Note& note) {
  note.set_id(record.id);
  note.set_time_us(record.time_us);
  note.set_author(record.author);
  note.set_text(record.text);
}

Status answer(Reader& reader, const Request& request, v1::ListGroupsResponse& response) {
  Cursor cursor{now_us(), reader.moment()};
  if (Status resumed = cursor.resume(request.page_token()); !resumed) return resumed;
  Search search(clock_of(request, cursor.now_us));
  if (Status sound = compile_query(reader, request.query(), search); !sound) return sound;
  if (!request.page_token().empty()) {
    search.at_any_time = search.at_any_time && arrived_by(reader, cursor.moment);
  }
  const Buckets buckets =
      choose_buckets(reader, search, bounded(request.buckets(), kBuckets, kMostBuckets),
                     *response.mutable_buckets());
  const Filter filter = search.filter();

  // Totals can rank the groups by themselves. A pass over reports had better gather all at once.
  CountRequest ranking = details(filter, buckets);
  if (filter.is_on_groups()) {
    ranking.keys.resize(request.order() == Request::HOSTS);
    ranking.buckets = {};
  }
  CountsByGroup counts = reader.count_by_group(ranking);
  response.set_group_count(counts.size());
  CountsByGroup ever;
  if (request.order() == Request::FIRST_EVER) ever = reader.count_by_group({});
  std::map<Cursor::SortKey, std::string, std::greater<>> ranked;
  for (const auto& [id, own] : counts) {
    response.set_count(response.count() + own.crashes);
    Cursor::SortKey key = sort_key(id, own, request.order());
    if (request.order() == Request::FIRST_EVER) key[0] = ever[id].first_us;
    if (key < cursor.last) ranked.emplace(key, id);
  }
  std::vector<std::string> page;
  for (size_t place = 0; const auto& [key, id] : ranked) {
    if (place++ < request.offset()) continue;
    if (page.size() == bounded(request.limit(), 50, 1000)) {
      response.set_next_page_token(cursor.token());
      break;
    }
    page.push_back(id);
    cursor.last = key;
  }
  if (filter.is_on_groups()) counts = reader.count_by_group(details(Filter::groups(page), buckets));
  describe_matches(reader, search, page, counts, [&] { return response.add_groups(); });
  return {};
}

Status answer(Reader& reader, const v1::GetGroupRequest& request, v1::GetGroupResponse& response) {
  GroupRecord group;
  if (Status found = find_group(reader, request.id(), group); !found) return found;
  Search search(clock_of(request));
  if (Status sound = compile_query(reader, request.query(), search); !sound) return sound;
  search.at_any_time = Filter::groups({group.id}) && search.at_any_time;
  const Buckets buckets =
      choose_buckets(reader, search, bounded(request.buckets(), kBuckets, kMostBuckets),
                     *response.mutable_buckets());
  describe_matches(reader, search, {group.id},
                   reader.count_by_group(details(search.filter(), buckets)),
                   [&] { return response.mutable_group(); });
  response.mutable_group()->mutable_sparkline()->Resize(static_cast<int>(buckets.size), 0);
  for (const NoteRecord& note : reader.notes(group.id)) describe_note(note, *response.add_notes());
  return {};
}

Status answer(Reader& reader, const v1::GetStatusRequest&, v1::GetStatusResponse& response) {
  const StoreStatus status = reader.status();
  response.set_time_us(now_us());
  response.set_version(EPITAPH_VERSION);
  for (const uint64_t groups : status.groups) response.set_groups(response.groups() + groups);
  response.set_count(status.crashes);
  response.set_database_bytes(status.report_bytes + status.debug_file_bytes);
  return {};
}

}  // namespace epitaph
