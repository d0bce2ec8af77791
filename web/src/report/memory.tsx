import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { MemoryParts, Report } from "../api/report";
import { Card } from "../components/parts";
import { bytes, count, duration, joined, percent, plural } from "../format";
import { here, parameter } from "../location";
import { MemoryChart, PartPatterns, Swatch } from "./memory-chart";
import {
  PARTS,
  type Reading,
  rangesOf,
  readingsOf,
  sizeOf,
  tellingRange,
  totalOf,
} from "./memory-history";

const MOST_CLASSES = 100;

type Format = (value: number) => string | undefined;

function Figures({ then, now, format }: { then?: number; now: number; format: Format }) {
  const change = now - (then ?? now);
  return (
    <>
      {then !== undefined && <td class="number faint earlier">{format(then)}</td>}
      <td class="number">{format(now)}</td>
      {then !== undefined && (
        <td class="number">
          {change !== 0 && `${change > 0 ? "+" : "−"}${format(Math.abs(change))}`}
        </td>
      )}
    </>
  );
}

/** The last parts, and how they changed since an `earlier` reading. */
function PartTable(props: {
  parts: MemoryParts;
  grew?: string;
  readings: Reading[];
  earlier?: Reading;
}) {
  const { parts, grew, readings, earlier } = props;
  const last = readings.at(-1);
  const before = last && earlier && duration(last.time - earlier.time);
  const present = PARTS.filter(
    ([name]) => sizeOf(parts, name) > 0 || readings.some((each) => sizeOf(each.parts, name) > 0),
  );
  return (
    <table class="figures" aria-label="Memory by part">
      <thead>
        <tr>
          <th>Part</th>
          {before && <th class="number earlier">{before} earlier</th>}
          <th class="number">Last</th>
          {before && (
            <th class="number">
              Change in <time>{before}</time>
            </th>
          )}
        </tr>
      </thead>
      <tbody>
        {present.map(([name, words]) => (
          <tr class={name === grew ? "grew" : undefined}>
            <th scope="row">
              {earlier && <Swatch name={name} />}
              {words} {name === grew && <span class="badge warning">grew most</span>}
            </th>
            <Figures
              then={earlier && sizeOf(earlier.parts, name)}
              now={sizeOf(parts, name)}
              format={bytes}
            />
          </tr>
        ))}
      </tbody>
      <tfoot>
        <tr>
          <th scope="row">Total</th>
          <Figures then={earlier && totalOf(earlier.parts)} now={totalOf(parts)} format={bytes} />
        </tr>
        {last && last.threads > 0 && (
          <tr>
            <th scope="row">Threads</th>
            <Figures then={earlier?.threads} now={last.threads} format={count} />
          </tr>
        )}
      </tfoot>
    </table>
  );
}

export function ResidentMemory({ report }: { report: Report }): JSX.Element | null {
  const all = useMemo(() => readingsOf(report), [report]);
  const [picked, point] = useState<Reading>();
  const { memory } = report;
  const last = all.at(-1);
  const parts = memory?.parts ?? last?.parts;
  if (!parts) return null;

  const ranges = rangesOf(all);
  const range = ranges.find(({ name }) => name === parameter("memory")) ?? tellingRange(ranges);
  const readings = range?.readings ?? all;
  const first = readings.length > 1 ? readings[0] : undefined;
  const pointed = readings.find((each) => each === picked);
  const limit = Number(memory?.cgroup_limit_bytes ?? 0);
  const leftOut = (memory?.history?.length ?? 0) - all.length;

  const title = (
    <>
      Resident memory{" "}
      <span class="faint">
        {joined([bytes(totalOf(parts)), limit > 0 && `a limit of ${bytes(limit)}`], " of ")}
        {limit > 0 && totalOf(parts) > limit && ", with mapped files that the kernel can drop"}
      </span>
    </>
  );
  const chooser = ranges.length > 1 && (
    <nav class="segments" aria-label="Range of the memory chart">
      {ranges.map((each) => (
        <a href={here({ memory: each.name })} aria-current={each === range}>
          {each.name === "all" ? "All" : each.name}
        </a>
      ))}
    </nav>
  );
  return (
    <Card title={title} extra={chooser}>
      {first && (
        <>
          <PartPatterns />
          <MemoryChart readings={readings} limit={limit} pointed={pointed} point={point} />
        </>
      )}
      <PartTable
        parts={parts}
        grew={memory?.grew}
        readings={readings}
        earlier={first && (pointed ?? first)}
      />
      {(first ?? leftOut > 0) && (
        <footer class="legend">
          {joined([
            first && "Point at the chart to compare with another time",
            leftOut > 0 &&
              `Left out: ${plural(leftOut, "reading")} with an impossible or repeated time`,
          ])}
        </footer>
      )}
    </Card>
  );
}

export function HeapClasses({ report }: { report: Report }): JSX.Element | null {
  const { classes, heap_used_bytes: used } = report.memory ?? {};
  if (!classes) return null;
  const title = (
    <>
      Largest classes in the Java heap {used && <span class="faint">of {bytes(used)} in use</span>}
    </>
  );
  const sampled = classes.some((each) => each.estimated) && (
    <span class="badge warning">≈ estimated from a sample</span>
  );
  return (
    <Card title={title} extra={sampled}>
      <table class="figures" aria-label="Largest classes">
        <thead>
          <tr>
            <th>Class</th>
            <th class="number">Instances</th>
            <th class="number">Size</th>
            {used && <th class="number share">Share</th>}
          </tr>
        </thead>
        <tbody>
          {classes
            .slice(0, MOST_CLASSES)
            .map(({ name, instances = 0, bytes: size = 0, estimated }) => (
              <tr>
                <th scope="row">
                  <code>{name}</code>
                </th>
                <td class="number">
                  {estimated && "≈ "}
                  {count(instances)}
                </td>
                <td class="number">
                  {estimated && "≈ "}
                  {bytes(size)}
                </td>
                {used && (
                  <td class="number share">{percent(Math.min(Number(size) / Number(used), 1))}</td>
                )}
              </tr>
            ))}
        </tbody>
      </table>
      {classes.length > MOST_CLASSES && (
        <footer class="legend">
          The download has {count(classes.length - MOST_CLASSES)} more.
        </footer>
      )}
    </Card>
  );
}
