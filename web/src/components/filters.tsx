import type { JSX } from "preact";
import { here, parameter } from "../location";
import {
  DEFAULT_RANGE,
  RANGES,
  currentRange,
  hasTimeInBrackets,
  period,
  queryWithoutTimes,
} from "../search";
import { SearchBox } from "./search-box";
import { Notice } from "./states";

function rangeLink(range: string): string {
  return here({
    q: queryWithoutTimes(),
    range: range === DEFAULT_RANGE && !hasTimeInBrackets() ? null : range,
    page: null,
  });
}

export function Filters(): JSX.Element {
  return (
    <div class="filters">
      <SearchBox />
      <nav class="segments" aria-label="Time range">
        {Object.entries(RANGES).map(([range, name]) => (
          <a href={rangeLink(range)} title={name} aria-current={range === currentRange()}>
            {range === "all" ? "All" : range}
          </a>
        ))}
      </nav>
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
