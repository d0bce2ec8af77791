#include "server/ingest/filing.h"

#include "epitaph/v1/report.pb.h"
#include "handler/spool/report_file.h"
#include "schema/render/json_writer.h"
#include "schema/render/names.h"
#include "server/ingest/placement.h"

namespace epitaph {
namespace {

// Chat services read <...> as a link or a mention.
std::string for_chat(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    escaped += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : std::string(1, c);
  }
  return escaped;
}

void announce(Edit& edit, const GroupRecord& group, const ReportRecord& record) {
  const bool regressed = group.state == GroupState::kRegressed;
  const char* event = regressed ? "group.regressed" : "group.new";
  const std::string id = record.id + (regressed ? "-regressed" : "-new");
  const auto value = [&](Field field) { return edit.value({field, record.code(field)}); };
  std::string payload;
  JsonWriter json(payload);
  json.object([&] {
    json.field("id", id);
    json.field("event", event);
    json.field("text",
               for_chat(fmt::format("{} in {}: {} (crashctl show {})",
                                    regressed ? "Regression" : "New crash", value(Field::kService),
                                    group.title, record.id.substr(0, 12))));
    json.field("group", group.id);
    json.field("title", group.title);
    json.field("resolved_in", group.resolved_in);
    json.field("report", record.id);
    json.field("time", rfc3339(record.time_us));
    json.field("service", value(Field::kService));
    json.field("release", value(Field::kRelease));
    json.field("host", value(Field::kHost));
  });
  edit.sql().run("INSERT INTO outbox VALUES (?1, ?2, ?3, ?3, 0) ON CONFLICT DO NOTHING",
                 {id, payload, now_us()});
}

// A report is sent again as what comes after the death becomes known. Copies arrive in any order.
auto completeness(const v1::Report& report) {
  size_t attached = 0;
  for (const v1::Attachment& attachment : report.attachments())
    attached += attachment.data().size();
  size_t in_blobs = 0;
  for (const v1::Blob& blob : report.blobs()) in_blobs += blob.data().size();
  return std::tuple(report.attachments_size(), attached, report.process().has_exit_code(),
                    report.suppressed(), report.threads_size(), in_blobs);
}

bool adds_to_stored(Edit& edit, const ReportRecord& record, const Examined& examined) {
  const auto body = edit.body(record.sequence);
  if (!body || *body == examined.body) return false;
  const auto stored = decode_report_file(*body);
  const auto arrived = decode_report_file(examined.body);
  return arrived && (!stored || completeness(*arrived) > completeness(*stored));
}

void examine_again(Edit& edit, Examiners& examiners, Examined& examined) {
  auto report = decode_report_file(examined.body);
  if (!report) return;
  Examined again = examiners.of(edit)->examine(*report);
  if (!again.gained_symbols) again.body = std::move(examined.body);
  examined = std::move(again);
}

void file_copy(Edit& edit, int64_t sequence, const Examined& examined, v1::UploadResponse& result) {
  const ReportRecord record = edit.report(sequence).value_or(ReportRecord{});
  const bool adds = adds_to_stored(edit, record, examined);
  const uint32_t group = adds ? refile_report(edit, record, examined) : record.group;
  result.set_outcome(adds ? v1::UploadResponse::MERGED : v1::UploadResponse::DUPLICATE);
  result.set_group(edit.known_group(group).id);
}

// Returns its sequence number.
int64_t file_new(Edit& edit, const Examined& examined, bool notify, v1::UploadResponse& result) {
  const auto [group, is_new] = place(edit, examined.signature);
  ReportRecord record{.id = examined.id,
                      .time_us = examined.time_us,
                      .weight = examined.weight,
                      .group = group.number,
                      .terms = examined.facts.intern(edit)};
  edit.add(record, examined.body, examined.service);
  // Another writer may have noticed first.
  const bool regressed = is_regression(edit, group, record) &&
                         (!edit.take_turn() || is_regression(edit, group, record));
  if (regressed) {
    GroupRecord& edited = edit.edit_group(group.number);
    edited.state = GroupState::kRegressed;
    edited.state_time_us = now_us();
  }
  if (notify && (is_new || regressed)) announce(edit, group, record);
  result.set_outcome(v1::UploadResponse::STORED);
  result.set_group(group.id);
  return record.sequence;
}

}  // namespace

void file_reports(Edit& edit, Examiners& examiners, std::span<Filing* const> filings, bool notify) {
  std::vector<std::string_view> ids;
  std::vector<uint64_t> shapes;
  for (Filing* filing : filings) {
    Examined& examined = filing->examined;
    if (examined.generation != edit.generation()) examine_again(edit, examiners, examined);
    ids.push_back(examined.id);
    shapes.push_back(examined.signature.shape);
  }
  auto stored = edit.reports_with_ids(ids);
  edit.expect_signatures(shapes);
  for (const Filing* filing : filings) {
    const auto& [examined, result] = *filing;
    result->set_id(examined.id);
    if (const auto [known, is_new] = stored.try_emplace(examined.id); is_new) {
      known->second = file_new(edit, examined, notify, *result);
    } else {
      file_copy(edit, known->second, examined, *result);
    }
  }
}

uint32_t refile_report(Edit& edit, const ReportRecord& record, const Examined& examined) {
  ReportRecord after = record;
  after.weight = std::max(record.weight, examined.weight);
  after.group = place_again(edit, examined.signature, record.group);
  after.terms = examined.facts.intern(edit);
  edit.change(record, after);
  if (!examined.body.empty()) edit.replace_body(record.sequence, examined.body);
  return after.group;
}

}  // namespace epitaph
