// How frames are named, and which of them a stack folds away.
import type { Frame, Report, Thread } from "../api/report";
import { fileName, hex, joined } from "../format";

const LONGEST_RECURSION = 64;
const FEWEST_FOLDED = 3;

/** The indexes of the frames that the server's grouping rules pass over. */
export type Noise = ReadonlySet<number>;

export interface Placed {
  frame: Frame;
  /** In the stack, from zero. */
  position: number;
}

export type Run =
  | { kind: "plain"; frames: Placed[] }
  | { kind: "runtime"; frames: Placed[] }
  | { kind: "recursion"; frames: Placed[]; times: number };

export function isJava(frame: Frame): boolean {
  return frame.kind === "INTERPRETED" || frame.kind === "COMPILED";
}

export function moduleName(report: Report, frame: Frame): string {
  return fileName(report.modules?.[frame.module ?? -1]?.path);
}

/** "libc.so.6+0x8aeec", or the address when no module holds it. */
export function moduleOffset(report: Report, frame: Frame): string {
  const module = report.modules?.[frame.module ?? -1];
  if (!module) return hex(frame.address);
  return `${fileName(module.path)}+${hex(BigInt(frame.address ?? 0) - BigInt(module.load_bias ?? 0))}`;
}

export function frameName(report: Report, frame: Frame): string {
  return frame.function ?? moduleOffset(report, frame);
}

export function frameIndexes(report: Report, thread: Thread): number[] {
  return report.stacks?.[thread.stack ?? -1]?.frames ?? [];
}

/** "Cart.java:42". */
export function sourceLine(frame: Frame): string | undefined {
  return frame.file && joined([fileName(frame.file), frame.line?.toString()], ":");
}

/** The innermost frame that says what a thread is doing. */
export function tellingFrame(report: Report, thread: Thread, noise: Noise): Frame | undefined {
  const framesAt = (indexes: number[]) => indexes.flatMap((index) => report.frames?.[index] ?? []);
  const indexes = frameIndexes(report, thread);
  const frames = framesAt(indexes);
  return (
    framesAt(indexes.filter((index) => !noise.has(index))).find(
      (frame) => frame.kind !== "VM" && frame.function,
    ) ??
    frames.find(isJava) ??
    frames.find(
      (frame) =>
        frame.kind === "VM" && !/^(os::|Platform|Posix|Monitor)/.test(frame.function ?? "os::"),
    ) ??
    frames[0]
  );
}

function recursionAt(indexes: number[], start: number): { period: number; times: number } {
  let best = { period: 1, times: 1 };
  for (
    let period = 1;
    period <= LONGEST_RECURSION && start + 3 * period <= indexes.length;
    period++
  ) {
    let end = start + period;
    while (end < indexes.length && indexes[end] === indexes[end - period]) end++;
    const times = Math.floor((end - start) / period);
    if (times >= FEWEST_FOLDED && times * period > best.times * best.period + period)
      best = { period, times };
  }
  return best;
}

/** A stack in runs. The frames that `keep` picks, guesses and gaps are never folded as runtime. */
export function foldStack(
  report: Report,
  indexes: number[],
  noise: Noise,
  keep: (placed: Placed) => boolean,
): Run[] {
  const place = (position: number) => ({
    frame: report.frames?.[indexes[position] ?? -1] ?? {},
    position,
  });
  const runs: Run[] = [];
  for (let position = 0; position < indexes.length;) {
    const { period, times } = recursionAt(indexes, position);
    const placed = place(position);
    const { frame } = placed;
    const last = runs.at(-1);
    if (times > 1) {
      runs.push({
        kind: "recursion",
        times,
        frames: Array.from({ length: period }, (_, i) => place(position + i)),
      });
    } else if (
      keep(placed) ||
      frame.gap ||
      frame.found_by === "GUESS" ||
      !noise.has(indexes[position] ?? -1)
    ) {
      runs.push({ kind: "plain", frames: [placed] });
    } else if (last?.kind === "runtime") {
      last.frames.push(placed);
    } else {
      runs.push({ kind: "runtime", frames: [placed] });
    }
    position += period * times;
  }
  return runs.map((run) =>
    run.kind === "runtime" && run.frames.length < FEWEST_FOLDED ? { ...run, kind: "plain" } : run,
  );
}
