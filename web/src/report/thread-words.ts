// What the views say of a thread.
import type { Report, Thread } from "../api/report";
import { dateAndTime, duration, joined, words } from "../format";

const OLDEST_STACKS = 7 * 86400;

export function threadName(thread: Thread): string {
  // The negative tid of an unmounted thread means nothing outside the report.
  if (thread.unmounted) return thread.name ?? `Virtual thread ${Math.abs(thread.tid ?? 0)}`;
  return thread.name ?? `Thread ${thread.tid ?? "without a name"}`;
}

export function threadState(thread: Thread): string {
  // HotSpot calls any thread that sleeps inside it "blocked", as an idle compiler thread does.
  const vmState = thread.vm_state !== "blocked" && thread.vm_state;
  return joined([
    thread.java_state,
    vmState && words(vmState),
    thread.compiling && `compiling ${thread.compiling}`,
    thread.virtual_thread !== undefined && `carrying virtual thread “${thread.virtual_thread}”`,
    thread.joins_tid !== undefined && `joining thread ${thread.joins_tid}`,
    thread.unmounted && "virtual, unmounted",
  ]);
}

const byTid = new WeakMap<Report, Map<Thread["tid"], Thread>>();

/** A thread with nothing but the tid, when the report has none with it. */
export function threadWith(report: Report, tid: number): Thread {
  if (!byTid.has(report)) byTid.set(report, new Map(report.threads?.map((one) => [one.tid, one])));
  return byTid.get(report)?.get(tid) ?? { tid };
}

export function deadlockedTids(report: Report): Set<Thread["tid"]> {
  return new Set(report.deadlocks?.flatMap((cycle) => cycle.tids ?? []));
}

/** "4 s before the death". Nothing when the stacks are those of the death itself. */
export function stacksAge(report: Report): string | undefined {
  if (!report.stacks_time_us) return undefined;
  const age = (Number(report.time_us) - Number(report.stacks_time_us)) / 1e6;
  if (!(age >= 0 && age <= OLDEST_STACKS)) return `at ${dateAndTime(report.stacks_time_us)}`;
  return `${age < 0.1 ? "less than 0.1 s" : duration(age)} before the death`;
}
