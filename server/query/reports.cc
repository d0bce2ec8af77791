// Listing reports, and fetching one.
#include "handler/spool/report_file.h"
#include "schema/render/render.h"
#include "schema/text/text.h"
#include "server/cause/cause.h"
#include "server/query/answers.h"
#include "server/query/compile.h"
#include "server/query/host_record.h"
#include "server/query/keys.h"
#include "server/query/paging.h"

namespace epitaph {
namespace {

using Order = Reader::Order;

void summarize(const ReportRecord& record, const GroupRecord& group, v1::ReportSummary& summary) {
  summary.set_id(record.id);
  summary.set_time_us(record.time_us);
  summary.set_kind(record[Field::kKind]);
  summary.set_service(record[Field::kService]);
  summary.set_release(record[Field::kRelease]);
  summary.set_host(record[Field::kHost]);
  summary.set_pod(record[Field::kPod]);
  summary.set_pod_namespace(record[Field::kNamespace]);
  summary.set_node(record[Field::kNode]);
  summary.set_pid(static_cast<int32_t>(record.pid));
  summary.set_group(record.group);
  summary.set_title(group.title);
  summary.set_signal(record[Field::kSignal]);
  summary.set_jvm_version(record[Field::kJvm]);
  summary.set_suppressed(record.crashes - 1);
  const std::string& message = record[Field::kMessage];
  summary.set_message(message.substr(0, message.find('\n')));
}

// Gives out what arrived between two moments, a page at a time, and then goes on from the second.
std::vector<ReportRecord> follow(Reader& reader, const Filter& filter, size_t limit,
                                 Cursor& cursor) {
  if (cursor.followed == cursor.moment) {
    cursor.moment = reader.moment();
    cursor.last = {};
  }
  auto found = reader.reports(
      Filter::all_of({Filter::arrived_after(cursor.followed), !Filter::arrived_after(cursor.moment),
                      Filter::number_above(cursor.last[0]), filter}),
      Order::kArrival, limit + 1);
  if (found.size() > limit) {
    found.pop_back();
    cursor.last = {found.back().number};
  } else {
    cursor.followed = cursor.moment;
  }
  return found;
}

// A group's id stands for its newest report.
Status find_report(Reader& reader, std::string_view typed, ReportRecord& record) {
  const std::string id = lower_case(trimmed(typed));
  std::vector<ReportRecord> found;
  Filter filter = Filter::has_body();
  if (!id.empty()) {
    if (!is_hex(id)) {
      return Status::invalid(fmt::format("'{}' is not an id, which is made of hex digits", typed));
    }
    found = reader.reports(Filter::id_prefix(id), Order::kArrival, 2);
    if (found.size() > 1) {
      return Status::invalid(
          fmt::format("'{}' starts the ids of several reports, such as {} and {}", id, found[0].id,
                      found[1].id));
    }
    if (GroupRecord group; found.empty()) {
      if (!find_group(reader, id, group)) {
        return Status::not_found(fmt::format("no report has an id that starts with '{}'", id));
      }
      filter = Filter::groups({group.id}) && filter;
    }
  }
  if (found.empty()) found = reader.reports(filter, Order::kNewest, 1);
  if (found.empty()) return Status::not_found("there are no reports");
  record = std::move(found[0]);
  return {};
}

}  // namespace

Status answer(Reader& reader, const v1::ListReportsRequest& request,
              v1::ListReportsResponse& response) {
  const bool follows = !request.follow_token().empty();
  const size_t limit = bounded(request.limit(), 50, 1000);
  Cursor cursor{now_us(), reader.moment()};
  cursor.followed = cursor.moment;
  Status resumed = cursor.resume(follows ? request.follow_token() : request.page_token());
  if (!resumed) return resumed;
  Search search(clock_of(request, cursor.now_us));
  if (Status sound = compile_query(reader, request.query(), search); !sound) return sound;
  Filter filter = Filter::has_body() && search.filter();
  if (request.with_report_count()) response.set_report_count(reader.report_count(filter));

  std::vector<ReportRecord> found;
  if (follows) {
    found = follow(reader, filter, limit, cursor);
  } else {
    if (!request.page_token().empty()) {
      filter = Filter::all_of({Filter::older_than({cursor.last[0], cursor.last[1]}),
                               !Filter::arrived_after(cursor.moment), filter});
    }
    found = reader.reports(filter, Order::kNewest, limit + 1, request.offset());
    if (found.size() > limit) {
      found.pop_back();
      cursor.last = {found.back().time_us, found.back().number};
      response.set_next_page_token(cursor.token());
    }
  }
  response.set_follow_token(cursor.token());

  std::vector<std::string> ids;
  ids.reserve(found.size());
  for (const ReportRecord& record : found) ids.push_back(record.group);
  auto groups = reader.groups(ids);
  for (const ReportRecord& record : found) {
    summarize(record, groups[record.group], *response.add_reports());
  }
  return {};
}

Status answer(Reader& reader, const v1::GetReportRequest& request,
              v1::GetReportResponse& response) {
  ReportRecord record;
  if (Status found = find_report(reader, request.id(), record); !found) return found;
  describe_group(reader, reader.groups({record.group})[record.group], *response.mutable_group());
  const auto body = reader.body(record.number);
  if (!body) {
    return Status::not_found(
        fmt::format("report {} has expired; it still counts in group {}", record.id, record.group));
  }
  auto report = decode_report_file(*body);
  if (!report) return {Status::Code::kInternal, report.error().message};
  response.set_title(response.group().title());
  const HostRecord host = host_record(reader, record, response.group().total());
  if (const auto cause = with_faulty_host(host, likely_cause(*report))) {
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
