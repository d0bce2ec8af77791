import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import type { CountOverTimeResponse as Trend } from "../api/methods";
import { useCall } from "../api/use-call";
import { count, dateAndTime, duration, joined, plural } from "../format";
import { here, navigate } from "../location";
import { period, queryWithoutTimes, search } from "../search";
import { THEMED, themeColour } from "../theme";
import { Card } from "./parts";
import { Loaded } from "./states";

const HEIGHT = 170;
const FONT = "system-ui, sans-serif";

/** Times are in seconds, as uPlot takes them. */
function timeline(trend: Trend) {
  const start = Number(trend.buckets?.start_us ?? 0) / 1e6;
  const width = Number(trend.buckets?.width_us ?? 1e6) / 1e6;
  return { start, width, end: start + width * trend.counts.length };
}

function tickLabel(time: number, span: number): string {
  const date = new Date(time * 1e3);
  if (date.getHours() + date.getMinutes() + date.getSeconds() > 0) {
    return date.toLocaleTimeString(undefined, { timeStyle: span < 600 ? "medium" : "short" });
  }
  const detail = span > 300 * 86400 ? "year" : "day";
  return date.toLocaleDateString(undefined, { month: "short", [detail]: "numeric" });
}

function drawReleases(plot: uPlot, releases: Trend["releases"]): void {
  const { ctx, bbox } = plot;
  const scale = devicePixelRatio;
  ctx.save();
  ctx.strokeStyle = ctx.fillStyle = themeColour("release");
  ctx.lineWidth = scale;
  ctx.setLineDash([3 * scale, 3 * scale]);
  ctx.font = `${11 * scale}px ${FONT}`;
  ctx.textAlign = "left";
  ctx.textBaseline = "top";
  const oneService = releases.every((each) => each.service === releases[0]?.service);
  // Where labels would overlap, the newer release keeps its own.
  let free = Infinity;
  for (const { service, release, first_seen_us } of [...releases].reverse()) {
    const x = Math.round(plot.valToPos(Number(first_seen_us) / 1e6, "x", true));
    ctx.beginPath();
    ctx.moveTo(x, bbox.top - 3 * scale);
    ctx.lineTo(x, bbox.top + bbox.height);
    ctx.stroke();
    const label = joined([!oneService && service.slice(0, 20), release.slice(0, 20)], " ");
    const width = ctx.measureText(label).width;
    const left = Math.max(0, Math.min(x - width / 2, ctx.canvas.width - width));
    if (left + width > free) continue;
    ctx.fillText(label, left, 2 * scale);
    free = left - 8 * scale;
  }
  ctx.restore();
}

function zoomToSelection(plot: uPlot): void {
  const { left, width } = plot.select;
  if (width < 4) return;
  const at = (x: number) =>
    new Date(1e3 * Math.round(plot.posToVal(x, "x"))).toISOString().replace(".000", "");
  const q = `${queryWithoutTimes()} since:${at(left)} until:${at(left + width)}`;
  navigate(here({ q: q.trim(), range: null, page: null }));
}

/** uPlot follows a mouse only. */
function selectByTouch(plot: uPlot): void {
  const { over } = plot;
  const position = (event: PointerEvent) =>
    Math.max(0, Math.min(over.clientWidth, event.clientX - over.getBoundingClientRect().left));
  let start = 0;
  const select = (end: number, done: boolean) =>
    plot.setSelect(
      {
        left: Math.min(start, end),
        width: Math.abs(end - start),
        top: 0,
        height: over.clientHeight,
      },
      done,
    );
  const onTouch = (
    type: `pointer${"down" | "move" | "up" | "cancel"}`,
    handle: (x: number) => void,
  ) =>
    over.addEventListener(
      type,
      (event) => event.pointerType === "touch" && handle(position(event)),
    );
  onTouch("pointerdown", (x) => (start = x));
  onTouch("pointermove", (x) => select(x, false));
  // A finger that taps also moves a little.
  onTouch("pointerup", (x) => select(Math.abs(x - start) < 12 ? start : x, true));
  onTouch("pointercancel", () => select(start, false));
}

function options(
  trend: Trend,
  pixels: number,
  point: (bucket: number | null) => void,
): uPlot.Options {
  const { start, end } = timeline(trend);
  const axis = { stroke: () => themeColour("faint"), font: `11px ${FONT}`, ticks: { show: false } };
  return {
    width: pixels,
    height: HEIGHT,
    padding: [18, 12, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { setScale: false } },
    scales: {
      x: { range: [start, end] },
      y: { range: (_, __, max) => [0, Math.max(2, max * 1.05)] },
    },
    axes: [
      {
        ...axis,
        grid: { show: false },
        size: 24,
        gap: 6,
        space: 90,
        values: (_, times) => times.map((time) => tickLabel(time, end - start)),
      },
      {
        ...axis,
        grid: { stroke: () => themeColour("line"), width: 1 },
        size: 52,
        space: 28,
        incrs: Array.from({ length: 10 }, (_, power) =>
          [1, 2, 5].map((n) => n * 10 ** power),
        ).flat(),
      },
    ],
    series: [
      {},
      {
        fill: () => themeColour("bar"),
        width: 0,
        points: { show: false },
        paths: uPlot.paths.bars?.({ size: [0.8, 48], radius: 0.15 }),
      },
    ],
    hooks: {
      init: [selectByTouch],
      draw: [(plot) => drawReleases(plot, trend.releases)],
      setCursor: [(plot) => point(plot.cursor.idx ?? null)],
      setSelect: [zoomToSelection],
    },
  };
}

function Chart({ trend }: { trend: Trend }) {
  const holder = useRef<HTMLDivElement>(null);
  const [bucket, setBucket] = useState<number | null>(null);
  const { start, width } = timeline(trend);

  useLayoutEffect(() => {
    const element = holder.current;
    if (!element) return undefined;
    const middles = trend.counts.map((_, index) => start + (index + 0.5) * width);
    const plot = new uPlot(
      options(trend, element.clientWidth, setBucket),
      [middles, trend.counts.map(Number)],
      element,
    );
    const resize = () => plot.setSize({ width: element.clientWidth, height: HEIGHT });
    const watcher = new ResizeObserver(resize);
    watcher.observe(element);
    addEventListener(THEMED, resize);
    return () => {
      removeEventListener(THEMED, resize);
      watcher.disconnect();
      plot.destroy();
    };
  }, [JSON.stringify(trend)]);

  const released = trend.releases
    .filter((each) => Math.floor((Number(each.first_seen_us) / 1e6 - start) / width) === bucket)
    .map((each) => `${each.service} ${each.release}`);
  return (
    <div class="chart">
      <div ref={holder} role="img" aria-label={`A bar chart of ${plural(trend.count, "crash")}`} />
      <p class="faint">
        {bucket === null
          ? joined([
              `One bar is ${duration(width)}`,
              trend.releases.length > 0 && "Dashes mark a release's first crash",
              "Drag to zoom",
            ])
          : joined([
              `${plural(trend.counts[bucket] ?? 0, "crash")} from ${dateAndTime((start + bucket * width) * 1e6)}`,
              released.length > 0 && `First seen: ${released.join(", ")}`,
            ])}
      </p>
    </div>
  );
}

/** The crashes of the URL's search, narrowed by `term`. Nothing when there are none. */
export function TrendChart({ term }: { term: string }): JSX.Element | null {
  const answer = useCall("CountOverTime", { ...search(term), buckets: 90 });
  const total = answer.data?.count;
  if (total === "0" || (answer.error && total === undefined)) return null;
  const title =
    total === undefined ? (
      "Crashes"
    ) : (
      <>
        <span class="figure">{count(total)}</span> {total === "1" ? "crash" : "crashes"}{" "}
        <span class="faint">in {period()}</span>
      </>
    );
  return (
    <Card title={title}>
      <Loaded answer={answer} lines={6}>
        {(trend) => <Chart trend={trend} />}
      </Loaded>
    </Card>
  );
}
