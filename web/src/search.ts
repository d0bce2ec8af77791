// The search that the URL holds: a query in `q` and a time range in `range`.
import { here, link, parameter } from "./location";

export const RANGES = {
  "1h": "the last hour",
  "24h": "the last 24 hours",
  "7d": "the last 7 days",
  "30d": "the last 30 days",
  all: "all time",
};

export type Range = keyof typeof RANGES;

export const DEFAULT_RANGE: Range = "7d";

const TIME_TERMS = /(^|\s)(since|after|until|before):("[^"]*"|\S*)/gi;

export function withoutTimes(query: string): string {
  return query.replace(TIME_TERMS, "").trim();
}

/** Null when the query states its own times. */
export function currentRange(): Range | null {
  if (parameter("q").search(TIME_TERMS) >= 0) return null;
  const range = parameter("range");
  return Object.hasOwn(RANGES, range) ? (range as Range) : DEFAULT_RANGE;
}

export function period(): string {
  const range = currentRange();
  return range === null ? "the chosen time" : RANGES[range];
}

/** The request fields for the URL's search, narrowed by further terms. */
export function search(...terms: string[]): { query: string; utc_offset_seconds: number } {
  const range = currentRange();
  const since = range === null || range === "all" ? "" : `since:${range}`;
  return {
    query: [since, ...terms, parameter("q")].filter(Boolean).join(" "),
    utc_offset_seconds: -60 * new Date().getTimezoneOffset(),
  };
}

/** Another view of the same search. */
export function searchLink(path: string): string {
  return link(path, { q: parameter("q"), range: parameter("range") });
}

export function hasTerm(term: string): boolean {
  return ` ${parameter("q")} `.includes(` ${term} `);
}

/** This view with the term added, or removed if it is there. */
export function toggleTermLink(term: string): string {
  const query = ` ${parameter("q")} `;
  const changed = hasTerm(term) ? query.replace(` ${term} `, " ") : query + term;
  return here({ q: changed.trim(), page: null });
}
