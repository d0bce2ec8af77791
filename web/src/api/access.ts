// Access and Pointee of report.proto.
import type { Int64 } from "./report";

export interface Pointee {
  kind?: string;
  path?: string;
  offset?: Int64;
  tid?: number;
}

export interface Access {
  kind?: "READ" | "WRITE" | "EXECUTE";
  address?: Int64;
  size?: number;
  base_register?: string;
  index_register?: string;
  non_canonical?: boolean;
  pointee?: Pointee;
}
