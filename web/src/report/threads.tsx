import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { FoundReport } from "../api/methods";
import type { Report, Thread } from "../api/report";
import { Card, Gradual } from "../components/parts";
import { Notice } from "../components/states";
import { count, joined, plural } from "../format";
import { here, navigate, parameter } from "../location";
import { type Noise, frameName, tellingFrame } from "./frames";
import { Waiting } from "./locks";
import { StackView } from "./stack";
import { deadlockedTids, stacksAge, threadName, threadState } from "./thread-words";

const NAMES_SHOWN = 40;
const JAVA_STATE = /^(new|runnable|blocked|waiting|timed_waiting|terminated)$/;

type Alike = [Thread, ...Thread[]];

function annotationsOf({ annotations = [] }: Thread): string {
  return annotations
    .map((each) => `${each.key}=${each.value ?? ""}${each.truncated ? "…" : ""}`)
    .join(" ");
}

/**
 * The threads that match, those with the same stack, state and wait together. The crashed one comes
 * first, and then those that are deadlocked.
 */
function foldThreads(report: Report, deadlocked: Set<Thread["tid"]>, sought: string): Alike[] {
  const frames = (report.frames ?? []).map((frame) =>
    frameName(report, frame).toLowerCase().includes(sought),
  );
  const stacks = (report.stacks ?? []).map((stack) => stack.frames?.some((index) => frames[index]));
  // Such a word is also part of other states, and of the names of functions that idle threads are in.
  const seeksState = report.jvm !== undefined && JAVA_STATE.test(sought);
  // An annotation may be typed as in a query.
  const forms = [sought, sought.replace(":", "=")];
  const folded = new Map<string, Alike>();
  for (const thread of report.threads ?? []) {
    const wait = thread.waits_for;
    const state = joined([
      threadState(thread),
      deadlocked.has(thread.tid) && "deadlocked",
      wait?.lock,
    ]);
    const text = `${threadName(thread)} ${thread.tid} ${state} ${annotationsOf(thread)}`;
    const matches = seeksState
      ? thread.java_state?.toLowerCase() === sought
      : stacks[thread.stack ?? -1] || forms.some((form) => text.toLowerCase().includes(form));
    if (!matches) continue;
    const key = `${thread.crashed} ${thread.stack} ${wait?.kind} ${wait?.owner_tid} ${state}`;
    if (!folded.get(key)?.push(thread)) folded.set(key, [thread]);
  }
  const rank = ([first]: Alike) => (first.crashed ? 2 : Number(deadlocked.has(first.tid)));
  return [...folded.values()].sort((a, b) => rank(b) - rank(a) || b.length - a.length);
}

function whereabouts(report: Report, thread: Thread, noise: Noise): string {
  const frame = tellingFrame(report, thread, noise);
  return frame ? frameName(report, frame) : "no stack";
}

function Members({ threads }: { threads: Alike }) {
  const [all, setAll] = useState(false);
  const left = all ? 0 : threads.length - NAMES_SHOWN;
  return (
    <ul class="inset faint members" tabIndex={0}>
      {(all ? threads : threads.slice(0, NAMES_SHOWN)).map((thread) => (
        <li class={thread.annotations && "annotated"}>
          {thread.unmounted
            ? threadName(thread)
            : joined([thread.name, thread.tid?.toString()], " #")}{" "}
          {thread.annotations && <code>{annotationsOf(thread)}</code>}
        </li>
      ))}
      {left > 0 && (
        <li>
          <button onClick={() => setAll(true)}>and {count(left)} more</button>
        </li>
      )}
    </ul>
  );
}

function ThreadGroup({
  report,
  threads,
  deadlocked,
  noise,
  sought,
}: {
  report: Report;
  threads: Alike;
  deadlocked: boolean;
  noise: Noise;
  sought: string;
}) {
  const [first] = threads;
  const [open, setOpen] = useState(first.crashed === true);
  const wait = first.waits_for;
  const oneLock = threads.every((thread) => thread.waits_for?.address === wait?.address);
  return (
    <div class="thread">
      <button class="row" aria-expanded={open} onClick={() => setOpen(!open)} data-row>
        <span class="clip">
          <strong>{threadName(first)}</strong>{" "}
          {threads.length > 1 && (
            <span class="badge new">and {count(threads.length - 1)} more</span>
          )}
          {first.crashed && report.kind !== "SNAPSHOT" && (
            <span class="badge regressed">crashed</span>
          )}
          {deadlocked && <span class="badge regressed">deadlocked</span>}
        </span>
        <code class="clip">{whereabouts(report, first, noise)}</code>
        <span class="clip faint">{threadState(first)}</span>
        {wait && (
          <span class="wait">
            <Waiting report={report} wait={oneLock ? wait : { ...wait, address: undefined }} />
          </span>
        )}
      </button>
      {open && (
        <>
          <Members threads={threads} />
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
  const deadlocked = useMemo(() => deadlockedTids(report), [report]);
  const folded = useMemo(() => foldThreads(report, deadlocked, sought), [report, sought]);
  const age = stacksAge(report);
  const total = folded.reduce((sum, threads) => sum + threads.length, 0);
  const finder = (
    <input
      data-search
      type="search"
      aria-label="Find threads"
      placeholder="Name, state, lock, function or annotation"
      size={36}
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
      {age && <p class="gap">These stacks were taken {age}.</p>}
      {folded.length === 0 && <Notice title="No thread matches" />}
      <Gradual key={sought} items={folded} step={60}>
        {(threads) => (
          <ThreadGroup
            report={report}
            threads={threads}
            deadlocked={deadlocked.has(threads[0].tid)}
            noise={noise}
            sought={sought}
          />
        )}
      </Gradual>
    </Card>
  );
}
