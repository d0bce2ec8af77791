// The types of query.proto and admin.proto, which web/lint generates.
import type * as schema from "../../generated/schema";

export type * from "../../generated/schema";

/** GetReport leaves out every field that is unset. */
export interface FoundReport extends Partial<Omit<schema.GetReportResponse, "group" | "cause">> {
  report: schema.Report & { id: string };
  group?: Partial<schema.Group>;
  cause?: Partial<schema.LikelyCause>;
}

export type Search = Pick<schema.TopValuesRequest, "query" | "utc_offset_seconds" | "time_zone">;

/** Each method's request and response. */
export interface Methods extends Omit<schema.QueryMethods, "GetReport">, schema.AdminMethods {
  GetReport: [schema.GetReportRequest, FoundReport];
  GetGroup: [schema.GetGroupRequest, Required<schema.GetGroupResponse>];
}
