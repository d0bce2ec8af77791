import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { FoundReport } from "../api/methods";
import type { Report, Thread } from "../api/report";
import { Card, Gradual } from "../components/parts";
import { Notice } from "../components/states";
import { count, joined, plural } from "../format";
import { here, navigate, parameter } from "../location";
import { type Noise, frameIndexes, frameName, isJava } from "./frames";
import { StackView, threadState } from "./stack";

const NAMES_SHOWN = 40;

type Alike = [Thread, ...Thread[]];

function label(thread: Thread): string {
  return thread.name ?? `Thread ${thread.tid ?? "without a name"}`;
}

/** The threads that match, those with the same stack and state together, the crashed one first. */
function foldThreads(report: Report, sought: string): Alike[] {
  const frames = (report.frames ?? []).map((frame) =>
    frameName(report, frame).toLowerCase().includes(sought),
  );
  const stacks = (report.stacks ?? []).map((stack) => stack.frames?.some((index) => frames[index]));
  const folded = new Map<string, Alike>();
  for (const thread of report.threads ?? []) {
    const state = threadState(thread);
    if (
      !stacks[thread.stack ?? -1] &&
      !`${label(thread)} ${thread.tid} ${state}`.toLowerCase().includes(sought)
    )
      continue;
    const key = `${thread.crashed} ${thread.stack} ${state}`;
    if (!folded.get(key)?.push(thread)) folded.set(key, [thread]);
  }
  return [...folded.values()].sort(
    (a, b) => Number(b[0].crashed ?? false) - Number(a[0].crashed ?? false) || b.length - a.length,
  );
}

/** The innermost frame that says what a thread is doing. */
function whereabouts(report: Report, thread: Thread, noise: Noise): string {
  const framesAt = (indexes: number[]) => indexes.flatMap((index) => report.frames?.[index] ?? []);
  const indexes = frameIndexes(report, thread);
  const frames = framesAt(indexes);
  const telling =
    framesAt(indexes.filter((index) => !noise.has(index))).find(
      (frame) => frame.kind !== "VM" && frame.function,
    ) ??
    frames.find(isJava) ??
    frames.find(
      (frame) =>
        frame.kind === "VM" && !/^(os::|Platform|Posix|Monitor)/.test(frame.function ?? "os::"),
    ) ??
    frames[0];
  return telling ? frameName(report, telling) : "no stack";
}

function ThreadGroup({
  report,
  threads,
  noise,
  sought,
}: {
  report: Report;
  threads: Alike;
  noise: Noise;
  sought: string;
}) {
  const [first] = threads;
  const [open, setOpen] = useState(first.crashed === true);
  const names = threads
    .slice(0, NAMES_SHOWN)
    .map((thread) => joined([thread.name, thread.tid?.toString()], " #"));
  return (
    <div class="thread">
      <button class="row" aria-expanded={open} onClick={() => setOpen(!open)} data-row>
        <span class="clip">
          <strong>{label(first)}</strong>{" "}
          {threads.length > 1 && (
            <span class="badge new">and {count(threads.length - 1)} more</span>
          )}
          {first.crashed && report.kind !== "SNAPSHOT" && (
            <span class="badge regressed">crashed</span>
          )}
        </span>
        <code class="clip">{whereabouts(report, first, noise)}</code>
        <span class="clip faint">{threadState(first)}</span>
      </button>
      {open && (
        <>
          <p class="inset faint">
            {names.join(", ")}
            {threads.length > NAMES_SHOWN && ` and ${count(threads.length - NAMES_SHOWN)} more`}
          </p>
          <StackView report={report} thread={first} marks={{ noise, sought }} />
        </>
      )}
    </div>
  );
}

export function Threads({ found }: { found: FoundReport }): JSX.Element {
  const { report } = found;
  const noise = useMemo(() => new Set(found.noise_frames), [found]);
  const sought = parameter("find").trim().toLowerCase();
  const folded = useMemo(() => foldThreads(report, sought), [report, sought]);
  const total = folded.reduce((sum, threads) => sum + threads.length, 0);
  const finder = (
    <input
      data-search
      type="search"
      aria-label="Find threads"
      placeholder="Find by name, state or function"
      size={32}
      value={parameter("find")}
      onInput={(event) => navigate(here({ find: event.currentTarget.value }), true)}
    />
  );
  return (
    <Card
      title={
        <>
          {plural(total, "thread")} <span class="faint">with identical stacks folded</span>
        </>
      }
      extra={finder}
    >
      {folded.length === 0 && <Notice title="No thread matches" />}
      <Gradual key={sought} items={folded} step={60}>
        {(threads) => (
          <ThreadGroup report={report} threads={threads} noise={noise} sought={sought} />
        )}
      </Gradual>
    </Card>
  );
}
