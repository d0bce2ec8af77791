// What heartbeats have said: who watches what now, and for how long each release has run.
#include <algorithm>
#include <set>

#include "server/store/reader.h"

namespace epitaph {
namespace {

using sql::Row;
using sql::Statement;

constexpr double kHourMs = 3'600'000;

// Of the row `r`, as the number of a WatchState.
Statement state_at(int64_t now) {
  return {
      "CASE WHEN r.due_us < ? THEN 0 WHEN r.state = 'idle' THEN 1 "
      "WHEN r.state = 'backlogged' THEN 2 ELSE 3 END",
      now};
}

Statement current_watches(const Filter& filter, int64_t now) {
  return {"watches r WHERE r.state <> 'ended' AND r.heard_us >= ? AND ?", now - kSilentWatchKeptUs,
          filter.condition()};
}

// The rows of `process_time` that cover the range once: days, and hours for the days at its ends,
// as long as those are kept.
std::vector<Statement> periods_of(int64_t since, int64_t until, int64_t now) {
  const auto day_of = [](int64_t time_us) { return time_us / kDayUs * kDayUs; };
  const int64_t first_day = day_of(since);
  const int64_t last_day = day_of(until - 1);
  std::vector<Statement> periods;
  const auto add = [&](int64_t span, int64_t from, int64_t to) {
    periods.emplace_back("r.span_us = ? AND r.start_us > ? AND r.start_us < ?", span, from - span,
                         to);
  };
  for (const int64_t day : std::set{first_day, last_day}) {
    add(day >= now - kHoursKeptUs ? kHourUs : kDayUs, std::max(since, day),
        std::min(until, day + kDayUs));
  }
  if (last_day > first_day + kDayUs) add(kDayUs, first_day + kDayUs, last_day);
  return periods;
}

}  // namespace

std::vector<WatchRecord> Reader::watches(const Filter& filter, int64_t now_us,
                                         const std::optional<WatchPlace>& after, size_t limit) {
  const Statement later =
      after ? Statement("(?, service, release, host, handler, number) > (?, ?, ?, ?, ?, ?)",
                        state_at(now_us), after->state, after->service, after->release, after->host,
                        after->handler, after->number)
            : "TRUE";
  std::vector<WatchRecord> found;
  sql_.run({"SELECT handler, number, service, release, host, pod, namespace, node, version, "
            "since_us, ?, heard_us, processes, process_ms, spool_reports, spool_bytes, "
            "spool_oldest_us, spool_rejected FROM ? AND ? ORDER BY 11, 3, 4, 5, 1, 2 LIMIT ?",
            state_at(now_us), current_watches(filter, now_us), later, limit},
           [&](const Row& row) {
             found.push_back({row.text(0), row.number(1), row.text(2), row.text(3), row.text(4),
                              row.text(5), row.text(6), row.text(7), row.text(8), row.number(9),
                              static_cast<WatchState>(row.number(10)), row.number(11),
                              row.number(12), row.number(13), row.number(14), row.number(15),
                              row.number(16), row.number(17)});
           });
  return found;
}

// As for counts, PostgreSQL gives sums and SQLite gives rows.
std::map<ReleaseName, Coverage> Reader::coverage(const Filter& filter, int64_t now_us) {
  std::map<ReleaseName, Coverage> found;
  sql_.run({"SELECT service, release, ?, {1, processes, heard_us|count(*), "
            "CAST(sum(processes) AS BIGINT), max(heard_us)} FROM ? {|GROUP BY 1, 2, 3}",
            state_at(now_us), current_watches(filter, now_us)},
           [&](const Row& row) {
             Coverage some{.heard_us = row.number(5)};
             some.watches.at(row.number(2)) = row.number(3);
             if (some[WatchState::kSilent] == 0) some.processes = row.number(4);
             found[{row.text(0), row.text(1)}].add(some);
           });
  return found;
}

std::map<ReleaseName, ProcessTime> Reader::process_time(const Filter& filter, int64_t since_us,
                                                        int64_t until_us, int64_t now_us) {
  std::map<ReleaseName, ProcessTime> found;
  if (since_us >= until_us) return found;
  for (const Statement& period : periods_of(since_us, until_us, now_us)) {
    sql_.run({"SELECT service, release, process_ms, first_us, last_us FROM process_time r "
              "WHERE ? AND first_us < ? AND last_us > ? AND ?",
              period, until_us, since_us, filter.condition()},
             [&](const Row& row) {
               const int64_t first = std::max(row.number(3), since_us);
               const int64_t last = std::min(row.number(4), until_us);
               const double share = static_cast<double>(last - first) /
                                    static_cast<double>(row.number(4) - row.number(3));
               ProcessTime& time = found[{row.text(0), row.text(1)}];
               time = {time.hours + share * static_cast<double>(row.number(2)) / kHourMs,
                       std::min(time.first_us, first), std::max(time.last_us, last)};
             });
  }
  // Crashes arrive at once. Without the time since its last heartbeats, a release that is minutes
  // old would seem far worse than it is.
  sql_.run({"SELECT service, release, {|CAST(sum}(processes * ((? - {max|greatest}(heard_us, ?)) "
            "/ 1000)){| AS BIGINT)} FROM ? AND processes > 0 AND due_us >= ? AND heard_us < ? "
            "{|GROUP BY 1, 2}",
            until_us, since_us, current_watches(filter, now_us), now_us, until_us},
           [&](const Row& row) {
             ProcessTime& time = found[{row.text(0), row.text(1)}];
             time.hours += static_cast<double>(row.number(2)) / kHourMs;
             if (time.last_us == 0) time.first_us = since_us;
           });
  return found;
}

std::map<ReleaseName, uint64_t> Reader::crashes_since(
    const Filter& filter, const std::map<ReleaseName, int64_t>& since_us) {
  std::map<ReleaseName, uint64_t> found;
  if (since_us.empty()) return found;
  sql_.run({"SELECT service, release, time_us, crashes FROM reports r WHERE ?", filter.condition()},
           [&](const Row& row) {
             const auto since = since_us.find({row.text(0), row.text(1)});
             if (since != since_us.end() && row.number(2) >= since->second) {
               found[since->first] += row.number(3);
             }
           });
  return found;
}

}  // namespace epitaph
