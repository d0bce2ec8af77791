// The search that the URL holds: a query in `q` and a time range in `range`.
import type { Search } from "./api/methods";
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

const TERM = /(?:\\.?|"(?:\\.?|[^"\\])*"?|[^\s"\\])+/g;
const TIME_KEYS = ["since", "after", "until", "before"];
const JVM_KEYS = ["jvm", "jdk", "java", "jvm_version"];
const OPERATOR = /^[-!]?(or|and|not|\|\|?|&&)(\(|$)/i;
const QUOTED = /\\.?|"(?:\\.?|[^"\\])*"?/g;

/** The parts that must all hold, so that more can stand beside them. A bracket is one part. */
function typedTerms(): string[] {
  const terms: string[] = [];
  let depth = 0;
  for (const word of parameter("q").match(TERM) ?? []) {
    if (depth === 0 && OPERATOR.test(word)) return [`(${parameter("q").trim()})`];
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

function typedWithout(keys: string[]): string[] {
  return typedTerms().filter((term) => !keys.includes(keyOf(term)));
}

export function queryWithoutTimes(): string {
  return typedWithout(TIME_KEYS).join(" ");
}

/** Such a time cannot be taken out of the query, so a range that is chosen holds beside it. */
export function hasTimeInBrackets(): boolean {
  const words = queryWithoutTimes().match(TERM) ?? [];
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

/** The request fields for the URL's search, narrowed by a further term. */
export function search(term = ""): Search {
  const range = currentRange();
  const since = range === null || range === "all" ? "" : `since:${range}`;
  return {
    query: [since, term, ...narrowedBy(term)].filter(Boolean).join(" "),
    utc_offset_seconds: -60 * new Date().getTimezoneOffset(),
    time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone,
  };
}

/** Another view of the same search. */
export function searchLink(path: string): string {
  return link(path, { q: parameter("q"), range: parameter("range") });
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
