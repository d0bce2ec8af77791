import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Frame, Report, Thread } from "../api/report";
import { Gradual } from "../components/parts";
import { count, hex, joined, plural, words } from "../format";
import {
  type Noise,
  type Placed,
  type Run,
  foldStack,
  frameIndexes,
  frameName,
  isJava,
  moduleName,
  moduleOffset,
  sourceLine,
} from "./frames";

const KINDS = {
  COMPILED: { letter: "J", family: "java", name: "Compiled Java" },
  INTERPRETED: { letter: "j", family: "java", name: "Interpreted Java" },
  NATIVE: { letter: "C", family: "native", name: "Native" },
  VM: { letter: "V", family: "vm", name: "JVM" },
  STUB: { letter: "v", family: "vm", name: "JVM stub" },
};
const UNKNOWN = { letter: "?", family: "vm", name: "Unknown" };

interface Marks {
  noise: Noise;
  /** The positions that made the group's signature. */
  signature?: number[];
  /** Lower-case text whose frames stand out. */
  sought?: string;
  unfolded?: boolean;
}

/** The package, the name and the parameters, of which only the name stands out. */
function nameParts(name: string, frame: Frame): [string, string, string] {
  if (isJava(frame)) {
    const start = name.lastIndexOf(".", name.lastIndexOf(".") - 1) + 1;
    return [name.slice(0, start), name.slice(start), ""];
  }
  const parameters = name.search(/(?<=[\w>])(?<!operator)\((?!anonymous)/);
  return parameters < 0 ? ["", name, ""] : ["", name.slice(0, parameters), name.slice(parameters)];
}

function matches(report: Report, frame: Frame, sought = ""): boolean {
  return sought !== "" && frameName(report, frame).toLowerCase().includes(sought);
}

function FrameRow({ report, placed, marks }: { report: Report; placed: Placed; marks: Marks }) {
  const { frame, position } = placed;
  const kind = (frame.kind && KINDS[frame.kind]) ?? UNKNOWN;
  const [before, name, after] = nameParts(frameName(report, frame), frame);
  const source = sourceLine(frame);
  const origin = isJava(frame)
    ? frame.bci !== undefined && `bci ${frame.bci}`
    : frame.function && frame.module !== undefined && moduleOffset(report, frame);
  const details = [
    kind.name,
    frame.signature,
    frame.file,
    origin,
    frame.address && hex(frame.address),
    frame.found_by && `found by ${words(frame.found_by)}`,
  ];
  const tags = [
    frame.inlined && "inlined",
    frame.compiler,
    frame.osr && "osr",
    frame.deoptimized && "deoptimized",
    frame.native_method && "native method",
  ];
  const classes = [
    "frame",
    kind.family,
    frame.inlined && "inlined",
    matches(report, frame, marks.sought) && "sought",
  ];
  return (
    <>
      {frame.gap && <div class="gap">Frames are missing here: {frame.gap}</div>}
      <div class={joined(classes, " ")} title={joined(details, "\n")}>
        <span class="letter" aria-label={kind.name}>
          {kind.letter}
        </span>
        <span class="name">
          <span class="faint">{before}</span>
          {name}
          <span class="faint">{after}</span>
          {tags.map((tag) => tag && <span class="badge">{tag}</span>)}
          {frame.found_by === "GUESS" && <span class="badge warning">a guess</span>}
          {marks.signature?.includes(position) && (
            <span class="grouping" title="Part of the group's signature">
              ◆
            </span>
          )}
        </span>
        <span class="source">{source}</span>
        <span class="module">{isJava(frame) || source ? moduleName(report, frame) : origin}</span>
      </div>
    </>
  );
}

function glueName(frame: Frame): string {
  return frame.function?.startsWith("com.sun.jna.") ? "JNA" : "reflection";
}

function FrameRun({ report, run, marks }: { report: Report; run: Run; marks: Marks }) {
  const [opened, setOpened] = useState(false);
  if (run.kind === "runtime" && !opened && !marks.unfolded) {
    const origins = new Set(
      run.frames.map(({ frame }) => (isJava(frame) ? glueName(frame) : moduleName(report, frame))),
    );
    return (
      <button class="fold" onClick={() => setOpened(true)}>
        {plural(run.frames.length, "runtime frame")}{" "}
        <span class="clip">{joined([...origins], ", ")}</span>
      </button>
    );
  }
  const rows = run.frames.map((placed) => (
    <FrameRow report={report} placed={placed} marks={marks} />
  ));
  if (run.kind !== "recursion") return <>{rows}</>;
  return (
    <div class="recursion">
      {rows}
      <div class="repeat">
        {rows.length === 1 ? "This frame repeats" : `These ${rows.length} frames repeat`}{" "}
        {count(run.times - 1)} more times
      </div>
    </div>
  );
}

export function StackView({
  report,
  thread,
  marks,
}: {
  report: Report;
  thread: Thread;
  marks: Marks;
}): JSX.Element {
  const stack = report.stacks?.[thread.stack ?? -1];
  const runs = useMemo(() => {
    const indexes = frameIndexes(report, thread);
    // In a thread of the JVM's own, the runtime is the story.
    const allRuntime = indexes.every((index) => marks.noise.has(index));
    const keep = ({ frame, position }: Placed) =>
      allRuntime ||
      position === 0 ||
      marks.signature?.includes(position) === true ||
      matches(report, frame, marks.sought);
    return foldStack(report, indexes, marks.noise, keep);
  }, [report, thread, marks.noise, marks.sought]);
  const cutShort =
    stack?.end !== "COMPLETE" && joined([stack?.end && words(stack.end), stack?.end_detail], ": ");
  return (
    <div class="stack">
      <Gradual items={runs} step={200}>
        {(run) => <FrameRun report={report} run={run} marks={marks} />}
      </Gradual>
      {!stack && <p class="inset faint">No stack was recorded for this thread.</p>}
      {cutShort && <div class="gap">The stack is cut short: {cutShort}</div>}
    </div>
  );
}
