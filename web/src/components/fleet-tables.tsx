import type { ComponentChildren, JSX } from "preact";
import type {
  GetFleetResponseRelease as FleetRelease,
  GetFleetResponseWatch as Watch,
} from "../api/methods";
import { ago, bytes, count, joined } from "../format";
import { link } from "../location";
import { toggleTermLink } from "../search";
import { Ago } from "./parts";

const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

function rounded(value: number): string {
  if (value > 0 && value < 0.01) return "<0.01";
  return value >= 100 ? count(Math.round(value)) : threeDigits.format(value);
}

/** A value that narrows the page to itself. */
function Term({ name, value }: { name: string; value: string }) {
  if (!value) return <span class="faint">none</span>;
  const plain = /^\w[\w.-]*$/.test(value);
  const term = `${name}:${plain ? value : `"${value.replace(/["\\*]/g, "\\$&")}"`}`;
  return <a href={toggleTermLink(term)}>{value}</a>;
}

/** A heading that starts with ">" is that of a column of numbers. */
function Table(props: { label: string; headings: string[]; children: ComponentChildren }) {
  return (
    <div class="wide" role="region" aria-label={props.label} tabIndex={0}>
      <table>
        <thead>
          <tr>
            {props.headings.map((heading) => (
              <th class={heading.startsWith(">") ? "number" : undefined}>
                {heading.replace(">", "")}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{props.children}</tbody>
      </table>
    </div>
  );
}

function Rate({ release }: { release: FleetRelease }) {
  if (release.rate === undefined) return <td colSpan={4} />;
  return (
    <>
      <td class="number">{rounded(release.process_hours)}</td>
      <td class="number">
        {release.crashes === "0" ? (
          0
        ) : (
          <a href={link("/", { q: release.crashes_query })}>{count(release.crashes)}</a>
        )}
      </td>
      <td class="number">
        <strong>{rounded(release.rate)}</strong>
      </td>
      <td class="faint">
        {rounded(release.rate_low)} to {rounded(release.rate_high)}
      </td>
    </>
  );
}

function Notes({ release }: { release: FleetRelease }) {
  const { coverage, comparison } = release;
  const troubles = (["silent", "idle", "backlogged"] as const).filter(
    (state) => coverage && coverage[state] !== "0",
  );
  return (
    <td>
      {troubles.map((state) => (
        <span class={`badge ${state}`}>
          {count(coverage?.[state] ?? 0)} {state}
        </span>
      ))}
      {comparison && <span class={`badge ${comparison}`}>{comparison} than the rest</span>}
      {troubles.length === 0 && coverage?.watching === "0" && (
        <span class="faint">
          ended <Ago time={release.last_heard_us} />
        </span>
      )}
    </td>
  );
}

export function ReleaseTable(props: { releases: FleetRelease[]; hasRates: boolean }): JSX.Element {
  const rates = props.hasRates ? [">Hours", ">Crashes", ">Rate", "Range"] : [];
  return (
    <Table label="Releases" headings={["Service", "Release", ">Processes", ...rates, "Notes"]}>
      {props.releases.map((release) => (
        <tr>
          <td>
            <Term name="service" value={release.service} />
          </td>
          <td>
            <Term name="release" value={release.release} />
          </td>
          <td class="number">{count(release.coverage?.processes ?? 0)}</td>
          {props.hasRates && <Rate release={release} />}
          <Notes release={release} />
        </tr>
      ))}
    </Table>
  );
}

function spoolOf(watch: Watch): string {
  const waiting =
    watch.spool_reports > 0 &&
    `${count(watch.spool_reports)} waiting, ${bytes(watch.spool_bytes)}, the oldest from ${ago(watch.spool_oldest_us)}`;
  const rejected = watch.spool_rejected > 0 && `${count(watch.spool_rejected)} rejected`;
  return joined([waiting, rejected]) || "empty";
}

export function WatchTable({ watches }: { watches: Watch[] }): JSX.Element {
  if (watches.length === 0) return <p class="faint footnote">None is running.</p>;
  const hasPods = watches.some((watch) => watch.pod || watch.pod_namespace || watch.node);
  const places = hasPods ? ["Pod or host", "Namespace", "Node"] : ["Host"];
  return (
    <Table
      label="Handlers"
      headings={["State", "Service", "Release", ...places, ">Processes", "Since", "Heard", "Spool"]}
    >
      {watches.map((watch) => (
        <tr>
          <td>
            <span class={`badge ${watch.state}`} title={`Epitaph ${watch.version}`}>
              {watch.state}
            </span>
          </td>
          {[
            ["service", watch.service],
            ["release", watch.release],
            watch.pod ? ["pod", watch.pod] : ["host", watch.host],
            ...(hasPods
              ? [
                  ["namespace", watch.pod_namespace],
                  ["node", watch.node],
                ]
              : []),
          ].map(([name = "", value = ""]) => (
            <td>
              <Term name={name} value={value} />
            </td>
          ))}
          <td class="number">{count(watch.processes)}</td>
          <td>
            <Ago time={watch.since_us} />
          </td>
          <td>
            <Ago time={watch.last_heard_us} />
          </td>
          <td class={watch.spool_reports + watch.spool_rejected ? undefined : "faint"}>
            {spoolOf(watch)}
          </td>
        </tr>
      ))}
    </Table>
  );
}
