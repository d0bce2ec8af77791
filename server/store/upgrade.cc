// Moves what version 1 stored into the tables of version 2. Version 1 gave each value a code in
// `terms`, and kept a report's values as pairs of a field's number and a code.
#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include "epitaph/v1/report.pb.h"
#include "handler/spool/report_file.h"
#include "server/cause/cause.h"
#include "server/store/migrations.h"
#include "server/store/writer.h"

namespace epitaph {
namespace {

using sql::Row;

constexpr int64_t kStepReports = 8192;
constexpr int64_t kStepBytes = 32 << 20;

// The numbers of fields. A pid and a process mark stand in place of a code.
constexpr uint32_t kPid = 4;
constexpr uint32_t kProcessMark = 5;
constexpr uint32_t kFirstText = 8;
constexpr std::array kTexts = {Field::kService, Field::kRelease, Field::kHost,      Field::kKind,
                               Field::kSignal,  Field::kJvm,     Field::kCollector, Field::kArch,
                               Field::kOs,      Field::kKernel,  Field::kCpu,       Field::kThread,
                               Field::kSource,  Field::kMessage, Field::kException};
constexpr uint32_t kStack = 32;
constexpr uint32_t kBuildSet = 35;
// The term of this field with code N is the key of the annotation whose field is 64 + N.
constexpr uint32_t kAnnotationKeys = 64;

// Fields 33 and 34 are a stack's functions and modules, and 36 the builds in a set. Field 9 is the
// release: a resolved group knew those up to a code, which becomes a time.
constexpr std::array kStart = {
    "INSERT INTO crash_groups (id, title, signature, captured, state, state_time_us, resolved_in) "
    "SELECT id, title, signature, captured, CASE state WHEN 2 THEN "
    "'resolved' WHEN 3 THEN 'ignored' WHEN 4 THEN 'regressed' ELSE 'open' END, state_time_us, "
    "resolved_in FROM v1_groups",
    "INSERT INTO signatures SELECT hash, id FROM v1_signatures JOIN v1_groups "
    "ON number = group_number",
    "INSERT INTO stack_names SELECT s.value, CASE m.field WHEN 33 THEN 'function' ELSE 'module' "
    "END, t.value FROM members m JOIN terms t ON t.field = m.field AND t.code = m.code "
    "JOIN terms s ON s.field = 32 AND s.code = m.set_code WHERE m.field IN (33, 34)",
    "INSERT INTO stacks SELECT stack, {group_concat|string_agg}(lower(name), '\n') "
    "FROM stack_names GROUP BY stack",
    "INSERT INTO build_sets SELECT s.value, t.value FROM members m "
    "JOIN terms t ON t.field = m.field AND t.code = m.code "
    "JOIN terms s ON s.field = 35 AND s.code = m.set_code WHERE m.field = 36",
    "UPDATE debug_files SET (bytes, uploaded_us, used_us) = (SELECT coalesce(sum(length(data)), 0),"
    " coalesce(max(time_us), 0), coalesce(max(time_us), 0) FROM debug_pieces p "
    "WHERE p.upload = debug_files.upload)",
};
constexpr std::string_view kStartReleases =
    "INSERT INTO releases SELECT value, coalesce((SELECT min(state_time_us) FROM v1_groups "
    "WHERE state = 2 AND known_releases >= code), ?) FROM terms WHERE field = 9";

struct Term {
  uint32_t field;
  uint32_t code;
};

// By field and code.
using Dictionary = std::map<uint32_t, std::map<uint32_t, std::string>>;

struct OldReport {
  NewReport report;
  std::vector<Term> terms;
};

// The sequence number of the last report that fits a step, if any is left.
std::optional<int64_t> end_of_step(sql::Connection& sql) {
  std::optional<int64_t> last;
  int64_t bytes = 0;
  sql.run({"SELECT sequence, (SELECT length(data) FROM v1_bodies b WHERE b.sequence = r.sequence) "
           "FROM v1_reports r ORDER BY sequence LIMIT ?",
           kStepReports},
          [&](const Row& row) {
            if (bytes < kStepBytes) last = row.number(0);
            bytes += row.number(1);
          });
  return last;
}

// Version 1 took any time, and the future now counts as the time of arrival.
std::vector<OldReport> read_reports(sql::Connection& sql, int64_t last) {
  std::vector<OldReport> found;
  const int64_t now = now_us();
  sql.run({"SELECT r.id, r.time_us, r.weight, g.id, r.terms, "
           "(SELECT data FROM v1_bodies b WHERE b.sequence = r.sequence) FROM v1_reports r "
           "LEFT JOIN v1_groups g ON g.number = r.group_number WHERE r.sequence <= ? "
           "ORDER BY r.sequence",
           last},
          [&](const Row& row) {
            auto& [report, terms] = found.emplace_back();
            report.record = {.id = absl::BytesToHexString(row.text(0)),
                             .time_us = std::min(row.number(1), now),
                             .crashes = row.number(2),
                             .group = row.text(3)};
            terms.resize(row.bytes(4).size() / sizeof(Term));
            row.bytes(4).copy(reinterpret_cast<char*>(terms.data()), terms.size() * sizeof(Term));
            report.body = row.bytes(5);
          });
  return found;
}

Dictionary read_dictionary(sql::Connection& sql, const std::vector<OldReport>& reports) {
  Dictionary dictionary;
  for (const OldReport& old : reports) {
    for (const auto& [field, code] : old.terms) {
      if (field >= kFirstText) dictionary[field][code];
      if (field > kAnnotationKeys) dictionary[kAnnotationKeys][field - kAnnotationKeys];
    }
  }
  for (auto& [field, values] : dictionary) {
    std::vector<uint32_t> codes;
    codes.reserve(values.size());
    for (const auto& [code, value] : values) codes.push_back(code);
    sql.run_for_list(
        fmt::format("SELECT code, value FROM terms WHERE field = {} AND code IN (?)", field), codes,
        [&values = values](const Row& row) { values[row.number(0)] = row.text(1); });
  }
  return dictionary;
}

void fill_record(OldReport& old, Dictionary& dictionary) {
  ReportRecord& record = old.report.record;
  for (const auto& [field, code] : old.terms) {
    if (field == kPid || field == kProcessMark) {
      (field == kPid ? record.pid : record.process_mark) = code;
    } else if (field == kStack || field == kBuildSet) {
      (field == kStack ? record.stack : record.build_set) = dictionary[field][code];
    } else if (field > kAnnotationKeys) {
      record.annotations.emplace(
          annotation_search_key(dictionary[kAnnotationKeys][field - kAnnotationKeys]),
          dictionary[field][code]);
    } else if (field - kFirstText < kTexts.size()) {
      record[kTexts.at(field - kFirstText)] = dictionary[field][code];
    }
  }
  take_pod_from_annotations(record);
  const auto report = decode_report_file(old.report.body);
  const auto cause = report ? likely_cause(*report) : std::nullopt;
  if (cause) record[Field::kCause] = cause->name;
}

}  // namespace

void start_upgrade(sql::Connection& sql) {
  for (const char* statement : kStart) sql.run(statement);
  sql.run({kStartReleases, now_us()});
}

uint64_t continue_upgrade(sql::Connection& sql) {
  const auto last = end_of_step(sql);
  if (!last) {
    const bool had_reports = sql.number("SELECT 1 FROM reports LIMIT 1").has_value();
    for (const char* table :
         {"v1_reports", "v1_bodies", "v1_groups", "v1_signatures", "terms", "members"}) {
      sql.run({fmt::format("DROP TABLE {}", table)});
    }
    if (had_reports) update_statistics(sql);
    return 0;
  }
  std::vector<OldReport> reports = read_reports(sql, *last);
  Dictionary dictionary = read_dictionary(sql, reports);
  std::vector<NewReport*> added;
  for (OldReport& old : reports) {
    fill_record(old, dictionary);
    added.push_back(&old.report);
  }
  sql.run({"DELETE FROM v1_bodies WHERE sequence <= ?", *last});
  sql.run({"DELETE FROM v1_reports WHERE sequence <= ?", *last});
  Writer writer(sql);
  writer.add_reports(added);
  writer.finish();
  return reports.size();
}

}  // namespace epitaph
