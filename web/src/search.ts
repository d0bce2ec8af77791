// The search that the URL holds: a query in `q`, a time range in `range`, the groups' state in
// `state`, and in `tz` the time zone of the query's dates.
import type { Search } from "./api/methods";
import { joined } from "./format";
import { here, link, parameter } from "./location";

export const RANGES = {
  "1h": "the last hour",
  "24h": "the last 24 hours",
  "7d": "the last 7 days",
  "30d": "the last 30 days",
  all: "all time",
};

export type Range = keyof typeof RANGES;

export const STATES = { "": "Any", unresolved: "Unresolved", regressed: "Regressed" };

export const OWN_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

export const DEFAULT_RANGE: Range = "7d";

const TERM = /(?:\\.?|"(?:\\.?|[^"\\])*"?|[^\s"\\])+/g;
const TIME_KEYS = ["since", "after", "until", "before"];
const LOCAL_TIME =
  /\b(since|after|until|before)[:=]+["“]?(today|yesterday|\d{4}[-/](?![\d/-]+[t _][\d:.]+ *(z|utc|[+-]\d)))/i;
const JVM_KEYS = ["jvm", "jdk", "java", "jvm_version"];
const OPERATOR = /^[-!]?(or|and|not|\|\|?|&&)(\(|$)/i;
const QUOTED = /\\.?|"(?:\\.?|[^"\\])*"?/g;

/** The parts that must all hold, so that more can stand beside them. A bracket is one part. */
function typedTerms(query = parameter("q")): string[] {
  const terms: string[] = [];
  let depth = 0;
  for (const word of query.match(TERM) ?? []) {
    if (depth === 0 && OPERATOR.test(word)) return [`(${query.trim()})`];
    terms.push(depth > 0 ? `${terms.pop()} ${word}` : word);
    const bare = word.replace(QUOTED, "");
    depth = Math.max(0, depth + bare.split("(").length - bare.split(")").length);
  }
  return terms;
}

/** Empty for a bracket, and for a word without a key. A negated term's starts with its sign. */
function keyOf(term: string): string {
  return /^([^(:=]*)[:=]/.exec(term)?.[1]?.toLowerCase() ?? "";
}

function typedWithout(keys: string[], query?: string): string[] {
  return typedTerms(query).filter((term) => !keys.includes(keyOf(term)));
}

export function queryWithoutTimes(query?: string): string {
  return typedWithout(TIME_KEYS, query).join(" ");
}

/** Such a time cannot be taken out of the query, so a range that is chosen holds beside it. */
export function hasTimeInBrackets(query?: string): boolean {
  const words = queryWithoutTimes(query).match(TERM) ?? [];
  return words.some((word) => TIME_KEYS.includes(keyOf(word.replace(/^\(+/, ""))));
}

/** Null when the query states its own times. */
export function currentRange(): Range | null {
  if (typedTerms().some((term) => TIME_KEYS.includes(keyOf(term)))) return null;
  const range = parameter("range");
  if (Object.hasOwn(RANGES, range)) return range as Range;
  return hasTimeInBrackets() ? null : DEFAULT_RANGE;
}

export function period(): string {
  const range = currentRange();
  return range === null ? "the chosen time" : RANGES[range];
}

/** Two terms of one key mean either, so a term that is to narrow replaces those of its key. */
function narrowedBy(term: string): string[] {
  const key = keyOf(term);
  return typedWithout(JVM_KEYS.includes(key) ? JVM_KEYS : [key].filter(Boolean));
}

/** Whether the query means something else in another time zone. */
export function hasLocalTime(): boolean {
  return LOCAL_TIME.test(parameter("q"));
}

/** A key of STATES. */
export function currentState(): string {
  return Object.hasOwn(STATES, parameter("state")) ? parameter("state") : "";
}

/** The request fields for the URL's query and range, narrowed by a further term. */
export function search(term = ""): Search {
  const range = currentRange();
  const since = range === null || range === "all" ? "" : `since:${range}`;
  return {
    // Without AND, the term would be an alternative to a typed one of the same key.
    query: joined([since, term, typedTerms().join(" ")], " AND "),
    utc_offset_seconds: -60 * new Date().getTimezoneOffset(),
    time_zone: parameter("tz") || OWN_ZONE,
  };
}

/** Another view of the same search. Only the two lists are narrowed by a state. */
export function searchLink(path: string): string {
  const state = path === "/" || path === "/reports" ? currentState() : null;
  return link(path, { q: parameter("q"), range: parameter("range"), tz: parameter("tz"), state });
}

export function hasTerm(term: string): boolean {
  return typedTerms().includes(term);
}

/** This view with the term added, or removed if it is there. */
export function toggleTermLink(term: string): string {
  const terms = hasTerm(term)
    ? typedTerms().filter((each) => each !== term)
    : [...narrowedBy(term), term];
  return here({ q: terms.join(" "), page: null });
}
