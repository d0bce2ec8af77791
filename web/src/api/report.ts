// The types of report.proto, which web/lint generates. Unset fields are absent.
import type * as schema from "../../generated/schema";

export type * from "../../generated/schema";

export type MemoryPartName = keyof schema.MemoryParts;
