// What the store's own files share about its tables. migrations.cc defines them.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "server/store/filter.h"

namespace epitaph::tables {

// The fields that free text is looked for in. `reports.search` repeats them and the annotations'
// values, in lower case and one a line.
inline constexpr std::array kSearchedFields = {Field::kService, Field::kRelease,  Field::kHost,
                                               Field::kSignal,  Field::kKind,     Field::kThread,
                                               Field::kMessage, Field::kException};

// `totals` has these keys: a field's name, an annotation's key after '@', kServiceReleaseKey,
// and two whose value is empty.
inline constexpr std::string_view kCrashesKey = "crashes";
inline constexpr std::string_view kBodyBytesKey = "body_bytes";
inline bool has_totals(Field field) { return field <= Field::kCause; }
inline constexpr const char* kAddToTotals =
    "ON CONFLICT (group_id, key, value) DO UPDATE SET amount = totals.amount + excluded.amount";

// Of the group `g`.
inline constexpr const char* kFirstTime =
    "(SELECT min(time_us) FROM reports WHERE group_id = g.id)";
inline constexpr const char* kLastTime = "(SELECT max(time_us) FROM reports WHERE group_id = g.id)";
inline constexpr const char* kFirstRelease =
    "CASE WHEN EXISTS (SELECT 1 FROM totals WHERE group_id = g.id AND key = 'release') "
    "THEN (SELECT release FROM reports WHERE group_id = g.id AND release <> '' "
    "ORDER BY time_us, number LIMIT 1) ELSE '' END";

// All of a ReportRecord but its annotations, from the row `r`.
const sql::Statement& report_columns();
ReportRecord read_report(const sql::Row& row);

inline constexpr const char* kGroupColumns =
    "g.id, g.title, g.signature, g.captured, g.state, g.state_time_us, g.resolved_in";
GroupRecord read_group(const sql::Row& row);

// That the column matches one of the globs. None matches an empty value.
sql::Statement like(const std::string& column, const Globs& globs);

// That the column, which holds hex digits, starts with the prefix.
inline sql::Statement has_prefix(const char* column, std::string_view prefix) {
  const sql::Statement name = column;
  return {"? >= ? AND ? < ?", name, prefix, name, std::string(prefix) + 'g'};
}

}  // namespace epitaph::tables
