// What the store's own files share about its tables. schemas.h defines them.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "server/store/filter.h"

namespace epitaph::tables {

// The fields that free text is looked for in. `reports.search` repeats them and the annotations'
// values, in lower case and one a line.
inline constexpr std::array kSearchedFields = {Field::kService, Field::kRelease,   Field::kHost,
                                               Field::kPod,     Field::kNamespace, Field::kNode,
                                               Field::kSignal,  Field::kKind,      Field::kThread,
                                               Field::kMessage, Field::kException};

// `totals` has these keys: a field's name, an annotation's key after '@', kServiceReleaseKey, and
// the following. The first two have the empty value, and the third days since the epoch.
inline constexpr std::string_view kCrashesKey = "crashes";
inline constexpr std::string_view kBodyBytesKey = "body_bytes";
inline constexpr std::string_view kDayKey = "day";
inline bool has_totals(Field field) { return field <= Field::kCause; }
// In place of a group's id.
inline constexpr std::string_view kAllGroups;

// Of the group `g`. Without its two tests, the last would read all of a group that has no release.
inline constexpr const char* kFirstTime =
    "(SELECT min(time_us) FROM reports WHERE group_id = g.id)";
inline constexpr const char* kLastTime = "(SELECT max(time_us) FROM reports WHERE group_id = g.id)";
inline std::string of_first_release(const std::string& column) {
  return "CASE WHEN EXISTS (SELECT 1 FROM totals WHERE key = 'release' AND group_id = g.id) OR "
         "g.id IN "
         "(SELECT (SELECT group_id FROM reports WHERE number = report AND release <> '') FROM "
         "untallied)"
         " THEN (SELECT " +
         column +
         " FROM reports WHERE group_id = g.id AND release <> '' "
         "ORDER BY time_us, number LIMIT 1) ELSE '' END";
}

// That `totals` lacks the report whose number is in the column. The array keeps PostgreSQL from
// reading the other table whole when its statistics are out of date.
inline sql::Statement is_untallied(const std::string& column) {
  return {column + " {IN|= ANY (ARRAY} (SELECT report FROM untallied){|)}"};
}

// All of a ReportRecord but its annotations, from the row `r`.
const sql::Statement& report_columns();
ReportRecord read_report(const sql::Row& row);

inline constexpr const char* kGroupColumns =
    "g.id, g.title, g.signature, g.captured, g.state, g.state_time_us, g.resolved_in, "
    "g.ignored_until_us, g.owner, g.ticket";
inline constexpr int kGroupColumnCount = 10;
GroupRecord read_group(const sql::Row& row);

// The state that the group `g` has now, as read_group() gives it.
inline sql::Statement present_state() {
  return {"CASE WHEN g.ignored_until_us BETWEEN 1 AND ? THEN 'open' ELSE g.state END", now_us()};
}

// That the column matches one of the globs. None matches an empty value.
sql::Statement like(const std::string& column, const Globs& globs);

// That the column, which holds hex digits, starts with the prefix.
inline sql::Statement has_prefix(const char* column, std::string_view prefix) {
  const sql::Statement name = column;
  return {"? >= ? AND ? < ?", name, prefix, name, std::string(prefix) + 'g'};
}

}  // namespace epitaph::tables
