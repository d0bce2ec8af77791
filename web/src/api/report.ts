// report.proto in protobuf's JSON form: unset fields are absent, and 64-bit numbers are strings.
import type { Access, Pointee } from "./access";

export type Int64 = string;

export interface Signal {
  name?: string;
  code_name?: string;
  fault_address?: Int64;
  sender_pid?: number;
  tid?: number;
  fault_mapping?: { permissions?: string; path?: string };
  instruction?: string;
  access?: Access;
}

export interface Module {
  path?: string;
  build_id?: string;
  start?: Int64;
  load_bias?: Int64;
  symbols?: "NONE" | "EXPORTS" | "SYMBOL_TABLE" | "DWARF";
  deleted?: boolean;
}

export interface Frame {
  kind?: "NATIVE" | "VM" | "INTERPRETED" | "COMPILED" | "STUB";
  address?: Int64;
  module?: number;
  function?: string;
  function_offset?: Int64;
  file?: string;
  line?: number;
  inlined?: boolean;
  found_by?: string;
  gap?: string;
  signature?: string;
  bci?: number;
  compiler?: string;
  native_method?: boolean;
  hidden?: boolean;
  osr?: boolean;
  deoptimized?: boolean;
}

export interface Stack {
  frames?: number[];
  end?: string;
  end_detail?: string;
}

export interface Annotation {
  key?: string;
  value?: string;
  truncated?: boolean;
}

export interface Wait {
  kind?: "MONITOR" | "SYNCHRONIZER" | "CLASS_INITIALIZATION" | "MUTEX";
  lock?: string;
  address?: Int64;
  owner_tid?: number;
}

export interface Thread {
  tid?: number;
  name?: string;
  crashed?: boolean;
  stack?: number;
  registers?: { name?: string; value?: Int64; points_into?: Pointee }[];
  java_state?: string;
  vm_state?: string;
  compiling?: string;
  virtual_thread?: string;
  annotations?: Annotation[];
  waits_for?: Wait;
  unmounted?: boolean;
  joins_tid?: number;
}

export interface FreedBy {
  call?: string;
  tid?: number;
  name?: string;
  before_fault_us?: Int64;
  stack?: number;
  no_stack?: string;
  start?: Int64;
  end?: Int64;
  path?: string;
}

export type MemoryPartName =
  | "java_heap"
  | "metaspace"
  | "code_cache"
  | "thread_stacks"
  | "direct_buffers"
  | "malloc"
  | "mapped_files"
  | "other";

export type MemoryParts = Partial<Record<MemoryPartName, Int64>>;

export interface HeapClass {
  name?: string;
  instances?: Int64;
  bytes?: Int64;
  estimated?: boolean;
}

export interface Blob {
  name?: string;
  /** Base64. */
  data?: string;
  truncated?: boolean;
  failure?: string;
}

export interface Report {
  id: string;
  time_us?: Int64;
  kind?: string;
  source?: "LIVE" | "CORE" | "HS_ERR";
  service?: string;
  release?: string;
  message?: string;
  exception_type?: string;
  signal?: Signal;
  later_signals?: Signal[];
  host?: {
    name?: string;
    os?: string;
    kernel?: string;
    arch?: string;
    cpu?: string;
    cpu_count?: number;
    pod?: { name?: string; namespace?: string; node?: string };
  };
  process?: {
    pid?: number;
    executable?: string;
    arguments?: string[];
    environment?: Record<string, string>;
    uid?: number;
    start_time_us?: Int64;
    exit_code?: number;
  };
  jvm?: {
    version?: string;
    name?: string;
    collector?: string;
    command?: string;
    options?: string[];
    max_heap_bytes?: Int64;
    heap_dump?: string;
    flight_recording?: string;
  };
  memory?: {
    resident_bytes?: Int64;
    cgroup_usage_bytes?: Int64;
    cgroup_peak_bytes?: Int64;
    cgroup_limit_bytes?: Int64;
    host_total_bytes?: Int64;
    parts?: MemoryParts;
    grew?: string;
    history?: { time_us?: Int64; parts?: MemoryParts; threads?: number }[];
    classes?: HeapClass[];
    heap_used_bytes?: Int64;
  };
  modules?: Module[];
  frames?: Frame[];
  stacks?: Stack[];
  threads?: Thread[];
  annotations?: Annotation[];
  breadcrumbs?: { time_us?: Int64; text?: string; tid?: number; truncated?: boolean }[];
  blobs?: Blob[];
  attachments?: Blob[];
  missing?: { what?: string; why?: string }[];
  suppressed?: Int64;
  stacks_time_us?: Int64;
  stop_time_us?: Int64;
  exceptions?: { type?: string; message?: string; stack?: number }[];
  hang?: { kind?: string; end?: string; end_time_us?: Int64 };
  freed_by?: FreedBy;
  deadlocks?: { tids?: number[] }[];
}
