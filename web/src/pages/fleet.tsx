import type { JSX } from "preact";
import type {
  GetFleetResponseCoverage as Coverage,
  GetFleetResponse as Fleet,
} from "../api/methods";
import { useCall } from "../api/use-call";
import { Filters } from "../components/filters";
import { ReleaseTable, WatchTable } from "../components/fleet-tables";
import { Pager, page } from "../components/pager";
import { Card } from "../components/parts";
import { Loaded, Notice } from "../components/states";
import { count } from "../format";
import { parameter, useTitle } from "../location";
import { currentRange, period, search } from "../search";

const PAGE_SIZE = 50;
const TROUBLES = {
  silent: "Heartbeats stopped without an orderly end.",
  idle: "Nothing is connected. Check the application's EPITAPH_SOCKET.",
  backlogged: "Reports do not get through. See the handler's log.",
};

function watchCount({ watching, idle, silent, backlogged }: Coverage): number {
  return Number(watching) + Number(idle) + Number(silent) + Number(backlogged);
}

function Totals({ coverage }: { coverage: Coverage }) {
  const handlers = Number(coverage.watching) + Number(coverage.backlogged);
  return (
    <ul class="totals" aria-label="Coverage">
      <li class="card">
        <strong>{count(coverage.processes)}</strong> watched
        <span class="faint">
          Processes, under {count(handlers)} handler{handlers === 1 ? "" : "s"}.
        </span>
      </li>
      {Object.entries(TROUBLES).map(([state, meaning]) => {
        const amount = coverage[state as keyof typeof TROUBLES];
        return (
          <li class={amount === "0" ? "card" : `card ${state}`}>
            <strong>{count(amount)}</strong> {state}
            <span class="faint">{amount === "0" ? `No handler is ${state}.` : meaning}</span>
          </li>
        );
      })}
    </ul>
  );
}

function Releases({ fleet }: { fleet: Fleet }) {
  const more = Number(fleet.release_count) - fleet.releases.length;
  return (
    <Card title="Releases">
      <ReleaseTable releases={fleet.releases} hasRates={fleet.has_rates} />
      <p class="faint footnote">
        {fleet.has_rates
          ? `The rate is crashes for each 1,000 process-hours in ${period()}, and the range is its 95% interval.`
          : "There are no rates by host, pod or node."}
        {more > 0 && ` Narrow the search to see ${count(more)} more releases.`}
      </p>
    </Card>
  );
}

function Nothing() {
  return parameter("q") ? (
    <Notice title="No handler matches" />
  ) : (
    <Notice title="No handler has been heard from">
      A handler that is given this server as EPITAPH_SERVER shows here a few seconds after it
      starts.
    </Notice>
  );
}

export function FleetPage(): JSX.Element {
  useTitle("Fleet");
  // Without a start, the server would take the last day.
  const fields = search(currentRange() === "all" ? "since:1970-01-02" : "");
  const answer = useCall("GetFleet", { ...fields, ...page(PAGE_SIZE) });
  return (
    <>
      <Filters />
      <Loaded answer={answer} lines={8}>
        {(fleet) =>
          fleet.releases.length + fleet.watches.length === 0 ? (
            <Nothing />
          ) : (
            <div class="fleet">
              {fleet.coverage && <Totals coverage={fleet.coverage} />}
              {fleet.coverage && <Releases fleet={fleet} />}
              <Card title="Handlers">
                <WatchTable watches={fleet.watches} />
                <Pager
                  size={PAGE_SIZE}
                  rows={fleet.watches.length}
                  hasNext={!!fleet.next_page_token}
                  total={fleet.coverage && watchCount(fleet.coverage)}
                />
              </Card>
            </div>
          )
        }
      </Loaded>
    </>
  );
}
