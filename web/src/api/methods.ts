// query.proto and admin.proto, as far as the dashboard uses them.
import type { Int64, Report } from "./report";

export type GroupState = "OPEN" | "RESOLVED" | "IGNORED" | "REGRESSED";

export interface Group {
  id: string;
  title: string;
  signature: string[];
  state: GroupState;
  state_time_us: Int64;
  resolved_in: string;
  total: Int64;
  first_release: string;
  first_seen_us: Int64;
  last_seen_us: Int64;
  count: Int64;
  hosts: Int64;
  services: string[];
  service_count: Int64;
  sparkline: Int64[];
  latest_report: string;
  is_new: boolean;
}

export interface ReportSummary {
  id: string;
  time_us: Int64;
  service: string;
  release: string;
  host: string;
  title: string;
  jvm_version: string;
  suppressed: Int64;
}

export interface LikelyCause {
  summary?: string;
  evidence?: string[];
  next_step?: string;
}

export interface FoundReport {
  report: Report;
  group?: Partial<Group>;
  title?: string;
  signature_frames?: number[];
  noise_frames?: number[];
  cause?: LikelyCause;
}

export interface Trend {
  buckets?: { start_us: Int64; width_us: Int64 };
  counts: Int64[];
  count: Int64;
  releases: { service: string; release: string; first_seen_us: Int64 }[];
}

export interface Facet {
  field: string;
  values: { value: string; count: Int64; term: string }[];
  distinct: Int64;
}

export interface Distinction {
  field: string;
  value: string;
  term: string;
  group_share: number;
  overall_share: number;
}

/** Positions count bytes of UTF-8. */
export interface Completions {
  completions: { text: string; description: string }[];
  start: number;
  end: number;
  error?: { message: string; start: number; end: number; suggestion: string };
}

export interface ServerStatus {
  version: string;
  count: Int64;
  listen_address: string;
}

export interface Coverage {
  processes: Int64;
  watching: Int64;
  idle: Int64;
  silent: Int64;
  backlogged: Int64;
}

export interface FleetRelease {
  service: string;
  release: string;
  coverage: Coverage;
  last_heard_us: Int64;
  process_hours: number;
  crashes: Int64;
  rate?: number;
  rate_low: number;
  rate_high: number;
  comparison: "" | "worse" | "better";
  crashes_query: string;
}

export interface Watch {
  state: "silent" | "idle" | "backlogged" | "watching";
  service: string;
  release: string;
  host: string;
  pod: string;
  pod_namespace: string;
  node: string;
  processes: number;
  since_us: Int64;
  last_heard_us: Int64;
  version: string;
  spool_reports: number;
  spool_bytes: Int64;
  spool_oldest_us: Int64;
  spool_rejected: number;
}

/** A later page has the watches alone. */
export interface Fleet {
  coverage?: Coverage;
  releases: FleetRelease[];
  release_count: Int64;
  watches: Watch[];
  next_page_token: string;
  has_rates: boolean;
}

export interface Search {
  query: string;
  utc_offset_seconds: number;
  time_zone?: string;
}

interface Page {
  limit: number;
  page_token?: string;
}

/** Each method's request and response. */
export interface Methods {
  GetStatus: [object, ServerStatus];
  ListReports: [Search & Page, { reports: ReportSummary[]; next_page_token: string }];
  GetReport: [{ id: string }, FoundReport];
  ListGroups: [
    Search & Page & { order: string },
    { groups: Group[]; next_page_token: string; group_count: Int64 },
  ];
  GetGroup: [Search & { id: string }, { group: Group }];
  CountOverTime: [Search & { buckets: number }, Trend];
  TopValues: [Search, { fields: Facet[]; count: Int64 }];
  CompareGroup: [Search & { id: string }, { distinctions: Distinction[] }];
  CompleteQuery: [{ query: string; cursor: number }, Completions];
  GetFleet: [Search & Page, Fleet];
  SetGroupState: [{ id: string; state: GroupState; release: string }, { group: Group }];
}
