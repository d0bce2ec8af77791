// Drawn in SVG, so that the chart and its key share patterns that follow the theme by CSS alone.
import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { MemoryPartName } from "../api/report";
import { bytes, count, duration, joined, plural } from "../format";
import { PARTS, type Reading, largest, sizeOf, totalOf } from "./memory-history";

// Pixels, from the left and from the top.
const LEFT = 62;
const RIGHT_MARGIN = 12;
const MEMORY = { top: 20, bottom: 220 };
const THREADS = { top: 252, bottom: 288 };
const HEIGHT = 310;
const TIME_TICK_SPACE = 70;
const MOST_TIME_TICKS = 6;
const THINNEST_LABELLED = 18;

/** A limit this many times the peak would flatten the parts, and is left above the chart. */
const FURTHEST_LIMIT = 4;
const TIME_STEPS = [
  ...[1, 2, 5, 10, 20, 30].map((n) => ({ n, unit: "s", seconds: n })),
  ...[1, 2, 5, 10, 20, 30].map((n) => ({ n, unit: "min", seconds: n * 60 })),
  ...[1, 2, 4, 6, 12, 24, 48].map((n) => ({ n, unit: "h", seconds: n * 3600 })),
];

/** Each part's texture, in a tile of 8 by 8. */
const TEXTURES: Record<MemoryPartName, string> = {
  java_heap: "",
  metaspace: "M2 0v8M6 0v8",
  code_cache: "M0 0l8 8M8 0l-8 8",
  thread_stacks: "M0 4h8",
  direct_buffers: "M-1 1l2-2M0 8l8-8M7 9l2-2",
  malloc: "M1.5 2h1M5.5 6h1",
  mapped_files: "M-1 7l2 2M0 0l8 8M7 -1l2 2",
  other: "M0 4h8M4 0v8",
};

/** Defines the fills that the chart and the swatches refer to. */
export function PartPatterns(): JSX.Element {
  return (
    <svg class="patterns" aria-hidden="true">
      {PARTS.map(([name]) => (
        <pattern id={`part-${name}`} width="8" height="8" patternUnits="userSpaceOnUse">
          <rect width="8" height="8" style={{ fill: `var(--part-${name})` }} />
          <path d={TEXTURES[name]} />
        </pattern>
      ))}
    </svg>
  );
}

export function Swatch({ name }: { name: MemoryPartName }): JSX.Element {
  return (
    <svg class="swatch" aria-hidden="true">
      <rect width="16" height="16" rx="3" fill={`url(#part-${name})`} />
    </svg>
  );
}

function multiples(step: number, most: number): number[] {
  return Array.from({ length: Math.floor(most / step) + 1 }, (_, index) => index * step);
}

function useWidth() {
  const holder = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const element = holder.current;
    if (!element) return undefined;
    const measure = () => setWidth(element.clientWidth);
    const watcher = new ResizeObserver(measure);
    watcher.observe(element);
    measure();
    return () => watcher.disconnect();
  }, []);
  return { holder, width };
}

interface Plot {
  readings: Reading[];
  right: number;
  x: (time: number) => number;
}

function points({ readings, x }: Plot, y: (reading: Reading) => number): string[] {
  return readings.map((each) => `${x(each.time).toFixed(1)},${y(each).toFixed(1)}`);
}

function Level({ plot, y, label }: { plot: Plot; y: number; label?: string }) {
  return (
    <>
      <line class="grid" x1={LEFT} x2={plot.right} y1={y} y2={y} />
      <text x={LEFT - 6} y={y + 4} text-anchor="end">
        {label}
      </text>
    </>
  );
}

function Bands({ plot, last, limit }: { plot: Plot; last: Reading; limit: number }) {
  const peak = largest(plot.readings, (each) => totalOf(each.parts));
  const limitFits = limit <= peak * FURTHEST_LIMIT;
  const top = Math.max(peak, limitFits ? limit : 0, 1024);
  const y = (size: number) => MEMORY.bottom - (size / top) * (MEMORY.bottom - MEMORY.top);
  const edge = (above: number) => (reading: Reading) =>
    y(PARTS.slice(0, above).reduce((sum, [name]) => sum + sizeOf(reading.parts, name), 0));
  const bands = PARTS.map(([name, words], index) => ({
    name,
    words,
    lower: edge(index),
    upper: edge(index + 1),
  })).filter(({ name }) => plot.readings.some((each) => sizeOf(each.parts, name) > 0));
  return (
    <>
      {multiples(2 ** Math.ceil(Math.log2(top / 5)), top).map((size) => (
        <Level plot={plot} y={y(size)} label={size ? bytes(size)?.replace(".0", "") : "0"} />
      ))}
      {bands.map(({ name, words, lower, upper }) => (
        <polygon
          class="band"
          fill={`url(#part-${name})`}
          points={[...points(plot, upper), ...points(plot, lower).reverse()].join(" ")}
        >
          <title>{words}</title>
        </polygon>
      ))}
      <polyline class="total" points={points(plot, edge(PARTS.length)).join(" ")} />
      {bands
        .filter(({ lower, upper }) => lower(last) - upper(last) >= THINNEST_LABELLED)
        .map(({ words, lower, upper }) => (
          <text class="over" x={plot.right - 6} y={(lower(last) + upper(last)) / 2 + 4}>
            {words}
          </text>
        ))}
      {limit > 0 && (
        <g class="limit">
          {limitFits && <line x1={LEFT} x2={plot.right} y1={y(limit)} y2={y(limit)} />}
          <text x={LEFT + 4} y={y(Math.min(limit, top)) - 6}>
            Limit {bytes(limit)}
            {!limitFits && ", far above"}
          </text>
        </g>
      )}
    </>
  );
}

function ThreadCount({ plot }: { plot: Plot }) {
  const most = largest(plot.readings, (each) => each.threads);
  const y = ({ threads }: Reading) =>
    THREADS.bottom - (threads / most) * (THREADS.bottom - THREADS.top);
  return (
    <>
      <text x={LEFT + 4} y={THREADS.top - 6}>
        Threads
      </text>
      <Level plot={plot} y={THREADS.top} label={count(most)} />
      <Level plot={plot} y={THREADS.bottom} label="0" />
      <polyline class="thread-count" points={points(plot, y).join(" ")} />
    </>
  );
}

/** `readings` are two or more, in order. `point` is given the one that the user picks. */
export function MemoryChart(props: {
  readings: Reading[];
  limit: number;
  pointed?: Reading;
  point: (reading?: Reading) => void;
}): JSX.Element | null {
  const { readings, limit, pointed, point } = props;
  const { holder, width } = useWidth();
  const [first, last] = [readings[0], readings.at(-1)];
  if (!first || !last) return null;

  const span = last.time - first.time;
  const right = Math.max(width - RIGHT_MARGIN, LEFT + TIME_TICK_SPACE);
  const x = (time: number) => LEFT + ((time - first.time) / span) * (right - LEFT);
  const plot = { readings, right, x };
  const ticks = Math.min((right - LEFT) / TIME_TICK_SPACE, MOST_TIME_TICKS);
  const step = TIME_STEPS.find(({ seconds }) => seconds * ticks >= span);
  const hasThreads = readings.some((each) => each.threads > 0);
  const height = hasThreads ? HEIGHT : HEIGHT - (THREADS.bottom - MEMORY.bottom);
  const floor = hasThreads ? THREADS.bottom : MEMORY.bottom;

  const pointAt = (event: JSX.TargetedPointerEvent<HTMLElement>) => {
    const at = event.clientX - event.currentTarget.getBoundingClientRect().left;
    const distance = (reading: Reading) => Math.abs(x(reading.time) - at);
    point(readings.reduce((best, each) => (distance(each) < distance(best) ? each : best)));
  };
  const move = (event: KeyboardEvent) => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!by) return;
    event.preventDefault();
    point(readings.at((readings.indexOf(pointed ?? first) + by) % readings.length));
  };
  const description = joined(
    [
      `A stacked chart of resident memory over ${duration(span)}`,
      `from ${bytes(totalOf(first.parts))} to ${bytes(totalOf(last.parts))}`,
      limit > 0 && `with a limit of ${bytes(limit)}`,
      hasThreads && `ending with ${plural(last.threads, "thread")}`,
    ],
    ", ",
  );
  return (
    <div
      ref={holder}
      class="memory-chart"
      role="img"
      aria-label={description}
      tabIndex={0}
      onPointerDown={pointAt}
      onPointerMove={pointAt}
      // A finger leaves as soon as it is lifted, and its choice should stay.
      onPointerLeave={(event) => event.pointerType === "mouse" && point()}
      onBlur={() => point()}
      onKeyDown={move}
    >
      <svg height={height}>
        <Bands plot={plot} last={last} limit={limit} />
        {hasThreads && <ThreadCount plot={plot} />}
        {step &&
          multiples(step.seconds, span).map((before, index) => (
            <text x={x(last.time - before)} y={floor + 16} text-anchor={before ? "middle" : "end"}>
              {before ? `−${index * step.n} ${step.unit}` : "last"}
            </text>
          ))}
        {pointed && (
          <line
            class="cursor"
            x1={x(pointed.time)}
            x2={x(pointed.time)}
            y1={MEMORY.top}
            y2={floor}
          />
        )}
      </svg>
    </div>
  );
}
