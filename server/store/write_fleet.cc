// Storing heartbeats, and forgetting them.
#include <algorithm>

#include "server/store/writer.h"

namespace epitaph {
namespace {

using sql::Row;
using sql::Statement;
using sql::Values;

constexpr int64_t kDropStep = 5000;

struct StoredWatch {
  int64_t sequence = 0;
  int64_t heard_us = 0;
  int64_t process_ms = 0;
  bool has_ended = false;
};
using StoredWatches = std::map<int64_t, StoredWatch>;  // of one handler, by number

// Additions to `process_time`, in the order of its key, so that no writers wait in a circle.
class Credits {
 public:
  // Spreads the time evenly. Any that lies further back than a watch is remembered may have been
  // counted before.
  void add(const WatchRecord& watch, int64_t from_us, int64_t process_ms) {
    if (watch.state == WatchState::kIdle || process_ms <= 0) return;
    const int64_t end = watch.heard_us;
    const int64_t from = std::min(from_us, end - 1);
    const auto by = [&](int64_t time_us) {
      const double share = static_cast<double>(time_us - from) / static_cast<double>(end - from);
      return static_cast<int64_t>(static_cast<double>(process_ms) * share);
    };
    for (const int64_t span : {kHourUs, kDayUs}) {
      for (int64_t first = std::max(from, end - kSilentWatchKeptUs); first < end;) {
        const int64_t start = first / span * span;
        const int64_t last = std::min(start + span, end);
        Sum& sum = sums_[{span, start, watch.service, watch.release, watch.pod_namespace}];
        sum = {sum.ms + by(last) - by(first), std::min(sum.first_us, first),
               std::max(sum.last_us, last)};
        first = last;
      }
    }
  }

  void save(sql::Connection& sql) const {
    std::vector<Values> rows;
    for (const auto& [key, sum] : sums_) {
      const auto& [span, start, service, release, pod_namespace] = key;
      rows.push_back(
          {span, start, service, release, pod_namespace, sum.ms, sum.first_us, sum.last_us});
    }
    sql.insert("process_time", rows,
               "ON CONFLICT (span_us, start_us, service, release, namespace) DO UPDATE SET "
               "process_ms = process_time.process_ms + excluded.process_ms, "
               "first_us = {min|least}(process_time.first_us, excluded.first_us), "
               "last_us = {max|greatest}(process_time.last_us, excluded.last_us)");
  }

 private:
  struct Sum {
    int64_t ms = 0;
    int64_t first_us = INT64_MAX;
    int64_t last_us = 0;
  };
  std::map<std::tuple<int64_t, int64_t, std::string, std::string, std::string>, Sum> sums_;
};

std::map<std::string, StoredWatches> hold_watches(sql::Connection& sql,
                                                  const std::vector<std::string>& handlers) {
  std::map<std::string, StoredWatches> stored;
  sql.run_for_list(
      "SELECT handler, number, sequence, heard_us, process_ms, state FROM watches "
      "WHERE handler IN (?) ORDER BY handler, number {|FOR UPDATE}",
      handlers, [&](const Row& row) {
        stored[row.text(0)][row.number(1)] = {row.number(2), row.number(3), row.number(4),
                                              row.bytes(5) == name_of(WatchState::kEnded)};
      });
  return stored;
}

// It is silent once it has missed two heartbeats.
int64_t patience_us(const Heartbeat& heartbeat) { return heartbeat.interval_us * 5 / 2; }

Values row_of(const Heartbeat& heartbeat, const WatchRecord& watch) {
  return {watch.handler,
          watch.number,
          watch.service,
          watch.release,
          watch.host,
          watch.pod,
          watch.pod_namespace,
          watch.node,
          watch.version,
          watch.since_us,
          heartbeat.sequence,
          std::string(name_of(watch.state)),
          watch.heard_us,
          watch.heard_us + patience_us(heartbeat),
          watch.processes,
          watch.process_ms,
          watch.spool_reports,
          watch.spool_bytes,
          watch.spool_oldest_us,
          watch.spool_rejected};
}

// A handler that is killed with its container sends no last heartbeat. It has been replaced, and
// not lost, if the same service has started anew in its place and it has missed a heartbeat since.
void end_predecessors(sql::Connection& sql, const Heartbeat& heartbeat, const WatchRecord& watch) {
  sql.run(
      {"UPDATE watches SET state = 'ended' WHERE host = ? AND service = ? AND pod = ? "
       "AND namespace = ? AND handler <> ? AND state <> 'ended' AND heard_us < ? AND heard_us < ?",
       watch.host, watch.service, watch.pod, watch.pod_namespace, watch.handler,
       watch.since_us + kSecondUs, watch.heard_us - heartbeat.interval_us * 11 / 10});
}

// Each is a table, its key, and the condition on the rows that have had their time.
std::array<std::array<Statement, 3>, 2> outdated_rows(int64_t now) {
  return {{{"watches", "handler, number",
            Statement("heard_us < ? OR state = 'ended' AND heard_us < ?", now - kSilentWatchKeptUs,
                      now - kEndedWatchKeptUs)},
           {"process_time", "span_us, start_us, service, release, namespace",
            Statement("span_us = ? AND start_us < ? OR span_us = ? AND start_us < ?", kHourUs,
                      now - kHoursKeptUs, kDayUs, now - kDaysKeptUs)}}};
}

}  // namespace

void Writer::record_heartbeats(std::span<const Heartbeat* const> heartbeats) {
  std::map<std::string, const Heartbeat*> latest;
  std::vector<std::string> handlers;
  for (const Heartbeat* heartbeat : heartbeats) {
    const auto [entry, is_new] = latest.emplace(heartbeat->handler, heartbeat);
    if (is_new) handlers.push_back(heartbeat->handler);
    if (heartbeat->sequence > entry->second->sequence) entry->second = heartbeat;
  }
  auto stored = hold_watches(sql_, handlers);

  Credits credits;
  std::vector<Values> added;
  std::vector<Values> changed;
  for (const auto& [handler, heartbeat] : latest) {
    StoredWatches& known = stored[handler];
    const int64_t sequence = heartbeat->sequence;
    if (std::ranges::any_of(known, [&](auto& one) { return one.second.sequence >= sequence; })) {
      continue;
    }
    for (const WatchRecord& watch : heartbeat->watches) {
      const auto before = known.extract(watch.number);
      (before ? changed : added).push_back(row_of(*heartbeat, watch));
      const StoredWatch last = before ? before.mapped() : StoredWatch{.heard_us = watch.since_us};
      credits.add(watch, last.heard_us, watch.process_ms - last.process_ms);
      const bool is_young = !before || last.heard_us - watch.since_us < patience_us(*heartbeat);
      if (is_young) end_predecessors(sql_, *heartbeat, watch);
    }
    for (const auto& [number, left_out] : known) {
      if (left_out.has_ended) continue;
      sql_.run({"UPDATE watches SET state = 'ended', sequence = ? WHERE handler = ? AND number = ?",
                sequence, handler, number});
    }
  }
  // If another writer adds the same watch, this one runs again, and counts its time once.
  sql_.insert("watches", added);
  sql_.insert("watches", changed,
              "ON CONFLICT (handler, number) DO UPDATE SET sequence = excluded.sequence, "
              "state = excluded.state, heard_us = excluded.heard_us, due_us = excluded.due_us, "
              "processes = excluded.processes, process_ms = excluded.process_ms, "
              "spool_reports = excluded.spool_reports, spool_bytes = excluded.spool_bytes, "
              "spool_oldest_us = excluded.spool_oldest_us, "
              "spool_rejected = excluded.spool_rejected");
  credits.save(sql_);
}

bool Reader::has_outdated_coverage(int64_t now_us) {
  return std::ranges::any_of(outdated_rows(now_us), [&](const auto& rows) {
    return sql_.number({"SELECT 1 FROM ? WHERE ? LIMIT 1", rows[0], rows[2]}).has_value();
  });
}

void Writer::drop_outdated_coverage(int64_t now_us) {
  for (const auto& [table, key, condition] : outdated_rows(now_us)) {
    sql_.run({"DELETE FROM ? WHERE (?) IN (SELECT ? FROM ? WHERE ? LIMIT ? {|FOR UPDATE})", table,
              key, key, table, condition, kDropStep});
  }
}

}  // namespace epitaph
