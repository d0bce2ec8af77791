import type { JSX } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { here, navigate, parameter } from "../location";
import {
  DEFAULT_RANGE,
  OWN_ZONE,
  RANGES,
  STATES,
  currentRange,
  currentState,
  hasLocalTime,
  hasTimeInBrackets,
  period,
  queryWithoutTimes,
} from "../search";
import { SearchBox } from "./search-box";
import { Notice } from "./states";

function rangeLink(range: string, query?: string): string {
  return here({
    q: queryWithoutTimes(query),
    range: range === DEFAULT_RANGE && !hasTimeInBrackets(query) ? null : range,
    page: null,
  });
}

/** Keeps the zone of a query's dates in the URL, so that a link means the same to everybody. */
function Zone() {
  const zone = hasLocalTime() ? parameter("tz") || OWN_ZONE : "";
  useLayoutEffect(() => {
    if (zone !== parameter("tz")) navigate(here({ tz: zone }), true);
  });
  if (!zone || zone === OWN_ZONE) return null;
  return (
    <p class="faint zone">
      The dates in this search are those of {zone}.{" "}
      <a href={here({ tz: OWN_ZONE, page: null })}>Use your own time zone</a>
    </p>
  );
}

/** A click on a range or a state also applies what has been typed. */
export function Filters({ withStates = false }: { withStates?: boolean }): JSX.Element {
  const [typed, setTyped] = useState(parameter("q"));
  return (
    <div class="filters">
      <SearchBox onType={setTyped} />
      {withStates && (
        <nav class="segments" aria-label="State">
          {Object.entries(STATES).map(([state, label]) => (
            <a
              href={here({ q: typed.trim(), state, page: null })}
              aria-current={state === currentState()}
            >
              {label}
            </a>
          ))}
        </nav>
      )}
      <nav class="segments" aria-label="Time range">
        {Object.entries(RANGES).map(([range, name]) => (
          <a href={rangeLink(range, typed)} title={name} aria-current={range === currentRange()}>
            {range === "all" ? "All" : range}
          </a>
        ))}
      </nav>
      <Zone />
    </div>
  );
}

export function NoMatches({ what }: { what: string }): JSX.Element {
  return (
    <Notice title={`No ${what} ${parameter("q") ? "match " : ""}in ${period()}`}>
      {currentRange() !== "all" && (
        <a class="button" href={rangeLink("all")}>
          Search all time
        </a>
      )}{" "}
      {parameter("q") && (
        <a class="button" href={here({ q: null, page: null })}>
          Clear the search
        </a>
      )}
    </Notice>
  );
}
