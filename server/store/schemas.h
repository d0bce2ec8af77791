// The scripts that make each version of the tables from the one before. A released one never
// changes. Their types are SQLite's.
#pragma once

#include <array>
#include <string_view>

namespace epitaph {

inline constexpr std::string_view kSchema1 = R"(
-- These five are the sharded tables. `sequence` starts with the shard of the report's service.

-- A row outlives its body, so that counts survive retention. `terms` holds (field, code) pairs.
-- Writers keep ids unique, which an index of a partitioned table cannot do.
CREATE TABLE reports (
  sequence INTEGER PRIMARY KEY, id BLOB NOT NULL, time_us INTEGER NOT NULL,
  weight INTEGER NOT NULL, group_number INTEGER NOT NULL, stored INTEGER NOT NULL,
  terms BLOB NOT NULL);
CREATE INDEX reports_by_id ON reports (id);
CREATE TABLE bodies (sequence INTEGER PRIMARY KEY, data BLOB NOT NULL);
-- `reports` again, by column, for each full segment that starts at `sequence`.
CREATE TABLE segments (
  sequence INTEGER PRIMARY KEY, version INTEGER NOT NULL, first_us INTEGER NOT NULL,
  last_us INTEGER NOT NULL, reports INTEGER NOT NULL);
CREATE TABLE segment_columns (
  sequence INTEGER NOT NULL, field INTEGER NOT NULL, data BLOB NOT NULL,
  PRIMARY KEY (sequence, field));
-- The sums of each full run that starts at `sequence`. Zero stands for all services or all groups.
CREATE TABLE rollups (
  sequence INTEGER NOT NULL, service INTEGER NOT NULL, group_number INTEGER NOT NULL,
  data BLOB NOT NULL, PRIMARY KEY (sequence, service, group_number));

-- `version` changes with each write to the shard's reports.
CREATE TABLE shards (
  number INTEGER PRIMARY KEY, version INTEGER NOT NULL, next_sequence INTEGER NOT NULL,
  body_bytes INTEGER NOT NULL);
-- One row. `generation` changes with each write that outdates what a process may remember between
-- transactions: terms, rules and debug files.
CREATE TABLE state (generation INTEGER NOT NULL, rules TEXT NOT NULL);
INSERT INTO state VALUES (1, '');

-- Each field's values, numbered from 1.
CREATE TABLE terms (
  field INTEGER NOT NULL, code INTEGER NOT NULL, value TEXT NOT NULL,
  PRIMARY KEY (field, code)) WITHOUT ROWID;
CREATE UNIQUE INDEX terms_by_value ON terms (field, lower(value), value);
-- The values of a block of codes again, in lower case, each followed by a NUL.
CREATE TABLE term_blocks (
  field INTEGER NOT NULL, first_code INTEGER NOT NULL, data BLOB NOT NULL,
  PRIMARY KEY (field, first_code));
-- The sets that a term is in: the stacks that hold a function, for one.
CREATE TABLE members (
  field INTEGER NOT NULL, code INTEGER NOT NULL, set_code INTEGER NOT NULL,
  PRIMARY KEY (field, code, set_code)) WITHOUT ROWID;

CREATE TABLE crash_groups (
  number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, title TEXT NOT NULL,
  signature TEXT NOT NULL, captured INTEGER NOT NULL, state INTEGER NOT NULL,
  state_time_us INTEGER NOT NULL, resolved_in TEXT NOT NULL, known_releases INTEGER NOT NULL,
  total INTEGER NOT NULL, first_us INTEGER NOT NULL, last_us INTEGER NOT NULL);
CREATE TABLE signatures (hash INTEGER PRIMARY KEY, group_number INTEGER NOT NULL);
CREATE INDEX signatures_by_group ON signatures (group_number);

CREATE TABLE debug_files (build_id TEXT PRIMARY KEY, upload TEXT NOT NULL, level INTEGER NOT NULL);
CREATE TABLE debug_pieces (
  upload TEXT NOT NULL, piece INTEGER NOT NULL, time_us INTEGER NOT NULL, data BLOB NOT NULL,
  PRIMARY KEY (upload, piece));

-- Events that the webhook has yet to accept.
CREATE TABLE outbox (
  id TEXT PRIMARY KEY, payload TEXT NOT NULL, time_us INTEGER NOT NULL, due_us INTEGER NOT NULL,
  attempts INTEGER NOT NULL);
CREATE INDEX outbox_by_due ON outbox (due_us);
)";

// It sets version 1's tables aside. upgrade.cc then moves their rows, and drops them.
inline constexpr std::string_view kSchema2 = R"(
ALTER TABLE reports RENAME TO v1_reports;
ALTER TABLE bodies RENAME TO v1_bodies;
ALTER TABLE crash_groups RENAME TO v1_groups;
ALTER TABLE signatures RENAME TO v1_signatures;
DROP INDEX signatures_by_group;
DROP TABLE shards;
DROP TABLE rollups;
DROP TABLE segment_columns;
DROP TABLE segments;
DROP TABLE term_blocks;

-- A row outlives its body, so that counts survive retention. Text that a report lacks is empty.
CREATE TABLE reports (
  number INTEGER PRIMARY KEY, time_us INTEGER NOT NULL, crashes INTEGER NOT NULL,
  body_bytes INTEGER NOT NULL, pid INTEGER NOT NULL, process_mark INTEGER NOT NULL,
  {|arrival INTEGER NOT NULL DEFAULT pg_current_xact_id()::text::bigint,}
  group_id TEXT NOT NULL, service TEXT NOT NULL, release TEXT NOT NULL, host TEXT NOT NULL,
  kind TEXT NOT NULL, signal TEXT NOT NULL, jvm TEXT NOT NULL, stack TEXT NOT NULL,
  gc TEXT NOT NULL, arch TEXT NOT NULL, os TEXT NOT NULL, kernel TEXT NOT NULL, cpu TEXT NOT NULL,
  cause TEXT NOT NULL, source TEXT NOT NULL, thread TEXT NOT NULL, exception TEXT NOT NULL,
  id TEXT NOT NULL, build_set TEXT NOT NULL, message TEXT NOT NULL, search TEXT NOT NULL,
  packed_annotations TEXT NOT NULL);
CREATE INDEX reports_by_time ON reports (time_us, number, crashes);
CREATE INDEX reports_by_group ON reports (group_id, time_us, number, crashes);
CREATE INDEX reports_by_release ON reports (release, service, time_us, group_id);
CREATE INDEX reports_by_process ON reports (process_mark) WHERE process_mark <> 0;
CREATE INDEX reports_with_body ON reports (time_us, number) WHERE body_bytes > 0;
{|CREATE INDEX reports_by_arrival ON reports (arrival)};
{CREATE TABLE report_numbers AS SELECT 0 AS last|CREATE SEQUENCE report_numbers};
-- It keeps ids unique, which an index of a table that is partitioned by time cannot do.
CREATE TABLE report_ids (id TEXT PRIMARY KEY, report INTEGER NOT NULL) WITHOUT ROWID;

-- These two repeat the report's time, so that they can be partitioned like it.
CREATE TABLE bodies (report INTEGER PRIMARY KEY, time_us INTEGER NOT NULL, data BLOB NOT NULL);
CREATE TABLE annotations (
  report INTEGER NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, time_us INTEGER NOT NULL,
  PRIMARY KEY (report, key, value)) WITHOUT ROWID;
{|CREATE INDEX annotations_by_value ON annotations (key, lower(value))};

-- `search` has the names in lower case, one a line. If PostgreSQL gave workers to a scan of these
-- two, it would have none for the scan of reports that needs it.
CREATE TABLE stacks (id TEXT PRIMARY KEY, search TEXT NOT NULL) {|WITH (parallel_workers = 0)};
CREATE TABLE stack_names (
  stack TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL,
  PRIMARY KEY (stack, kind, name)) {WITHOUT ROWID|WITH (parallel_workers = 0)};
CREATE TABLE build_sets (
  id TEXT NOT NULL, build_id TEXT NOT NULL, PRIMARY KEY (id, build_id)) WITHOUT ROWID;
CREATE TABLE releases (release TEXT PRIMARY KEY, known_since_us INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE crash_groups (
  id TEXT PRIMARY KEY, title TEXT NOT NULL, signature TEXT NOT NULL, captured INTEGER NOT NULL,
  state TEXT NOT NULL, state_time_us INTEGER NOT NULL, resolved_in TEXT NOT NULL);
CREATE TABLE signatures (hash INTEGER PRIMARY KEY, group_id TEXT NOT NULL);
CREATE INDEX signatures_by_group ON signatures (group_id);
-- How many reports have left a group for another.
CREATE TABLE group_moves (
  id TEXT NOT NULL, new_id TEXT NOT NULL, reports INTEGER NOT NULL,
  PRIMARY KEY (id, new_id)) WITHOUT ROWID;
-- Crashes over all time by the value of each key, for each group and for all: see tables.h. Reports
-- are added to it some thousands at a time, and are listed in `untallied` until then.
CREATE TABLE totals (
  key TEXT NOT NULL, group_id TEXT NOT NULL, value TEXT NOT NULL, amount INTEGER NOT NULL,
  PRIMARY KEY (key, group_id, value)) {WITHOUT ROWID|WITH (fillfactor = 80)};
CREATE TABLE untallied (report INTEGER PRIMARY KEY);

ALTER TABLE debug_files ADD name TEXT NOT NULL DEFAULT '';
ALTER TABLE debug_files ADD bytes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE debug_files ADD uploaded_us INTEGER NOT NULL DEFAULT 0;
ALTER TABLE debug_files ADD used_us INTEGER NOT NULL DEFAULT 0;
)";

// Annotations stand in for the new columns, as take_pod_from_annotations() has it for new reports.
inline constexpr std::string_view kSchema3 = R"(
ALTER TABLE reports ADD pod TEXT NOT NULL DEFAULT '';
ALTER TABLE reports ADD namespace TEXT NOT NULL DEFAULT '';
ALTER TABLE reports ADD node TEXT NOT NULL DEFAULT '';
UPDATE reports SET (pod, namespace, node) = (
  SELECT coalesce(min(value) FILTER (WHERE key = 'pod'), ''),
         coalesce(min(value) FILTER (WHERE key = 'namespace'), ''),
         coalesce(min(value) FILTER (WHERE key = 'node'), '')
  FROM annotations WHERE report = number AND value <> '')
WHERE number IN (SELECT report FROM annotations WHERE key IN ('pod', 'namespace', 'node'));
WITH places (key, value, group_id, crashes, number) AS (
  SELECT 'pod', pod, group_id, crashes, number FROM reports WHERE pod <> '' UNION ALL
  SELECT 'namespace', namespace, group_id, crashes, number FROM reports WHERE namespace <> ''
  UNION ALL SELECT 'node', node, group_id, crashes, number FROM reports WHERE node <> '')
INSERT INTO totals SELECT key, group_id, value, sum(crashes) FROM places
WHERE number NOT IN (SELECT report FROM untallied) GROUP BY 1, 2, 3;
INSERT INTO totals SELECT key, '', value, sum(amount) FROM totals
WHERE key IN ('pod', 'namespace', 'node') GROUP BY 1, 3;

-- What each handler last said of each release that it watches. After `due_us` it is silent.
CREATE TABLE watches (
  handler TEXT NOT NULL, number INTEGER NOT NULL, service TEXT NOT NULL, release TEXT NOT NULL,
  host TEXT NOT NULL, pod TEXT NOT NULL, namespace TEXT NOT NULL, node TEXT NOT NULL,
  version TEXT NOT NULL, since_us INTEGER NOT NULL, sequence INTEGER NOT NULL, state TEXT NOT NULL,
  heard_us INTEGER NOT NULL, due_us INTEGER NOT NULL, processes INTEGER NOT NULL,
  process_ms INTEGER NOT NULL, spool_reports INTEGER NOT NULL, spool_bytes INTEGER NOT NULL,
  spool_oldest_us INTEGER NOT NULL, spool_rejected INTEGER NOT NULL,
  PRIMARY KEY (handler, number)) {WITHOUT ROWID|WITH (fillfactor = 70)};
CREATE INDEX watches_by_host ON watches (host, service, pod);
-- How long processes were watched, in each hour and again in each day: `span_us` says which.
CREATE TABLE process_time (
  span_us INTEGER NOT NULL, start_us INTEGER NOT NULL, service TEXT NOT NULL, release TEXT NOT NULL,
  namespace TEXT NOT NULL, process_ms INTEGER NOT NULL, first_us INTEGER NOT NULL,
  last_us INTEGER NOT NULL,
  PRIMARY KEY (span_us, start_us, service, release, namespace)) WITHOUT ROWID;

-- An ignored group counts as open from `ignored_until_us` on, unless that is zero.
ALTER TABLE crash_groups ADD ignored_until_us INTEGER NOT NULL DEFAULT 0;
ALTER TABLE crash_groups ADD owner TEXT NOT NULL DEFAULT '';
ALTER TABLE crash_groups ADD ticket TEXT NOT NULL DEFAULT '';
CREATE TABLE notes (
  id TEXT PRIMARY KEY, group_id TEXT NOT NULL, time_us INTEGER NOT NULL, author TEXT NOT NULL,
  text TEXT NOT NULL);
CREATE INDEX notes_by_group ON notes (group_id, time_us);

-- Reports that the routes of alerts have yet to see, and what those must remember: see outbox.h.
CREATE TABLE alert_queue (report INTEGER PRIMARY KEY, reason INTEGER NOT NULL);
CREATE TABLE alert_marks (
  key TEXT PRIMARY KEY, time_us INTEGER NOT NULL, amount INTEGER NOT NULL) WITHOUT ROWID;
ALTER TABLE outbox ADD destination TEXT NOT NULL DEFAULT 'webhook';
ALTER TABLE outbox ADD limited INTEGER NOT NULL DEFAULT 0;
DROP INDEX outbox_by_due;
CREATE INDEX outbox_by_destination ON outbox (destination, limited, due_us);
)";

inline constexpr std::array kSchemas = {kSchema1, kSchema2, kSchema3};

}  // namespace epitaph
