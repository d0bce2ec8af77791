import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { FoundReport } from "../api/methods";
import type { Report, Thread, Wait } from "../api/report";
import { Gradual } from "../components/parts";
import { count, hex } from "../format";
import { type Noise, frameName, sourceLine, tellingFrame } from "./frames";
import { StackView } from "./stack";
import { threadName, threadWith } from "./thread-words";

const KINDS = {
  MONITOR: { named: "the monitor of", unnamed: "a monitor", owner: "held by" },
  SYNCHRONIZER: { named: "the lock", unnamed: "a lock", owner: "held by" },
  CLASS_INITIALIZATION: {
    named: "the initialization of",
    unnamed: "a class's initialization",
    owner: "run by",
  },
  MUTEX: { named: "the mutex", unnamed: "a mutex", owner: "held by" },
};

/** "waits for the monitor of com.acme.Cart 0x7f00, held by worker-2". */
export function Waiting({ report, wait }: { report: Report; wait: Wait }): JSX.Element {
  const kind = (wait.kind && KINDS[wait.kind]) ?? KINDS.SYNCHRONIZER;
  return (
    <>
      waits for{" "}
      {wait.lock ? (
        <>
          {kind.named} <code>{wait.lock}</code>
        </>
      ) : (
        kind.unnamed
      )}
      {wait.address && <code class="faint"> {hex(wait.address)}</code>}
      {wait.owner_tid !== undefined && (
        <>
          , {kind.owner} <strong>{threadName(threadWith(report, wait.owner_tid))}</strong>
        </>
      )}
    </>
  );
}

function Link(props: { report: Report; thread: Thread; next?: number; noise: Noise }) {
  const { report, thread, next, noise } = props;
  const [open, setOpen] = useState(false);
  const frame = tellingFrame(report, thread, noise);
  return (
    <div class="thread">
      <button class="row" aria-expanded={open} onClick={() => setOpen(!open)}>
        <span>
          <strong>{threadName(thread)}</strong>{" "}
          {thread.unmounted && <span class="badge">virtual</span>}
          <Waiting report={report} wait={{ ...thread.waits_for, owner_tid: next }} />
        </span>
        {frame ? (
          <code>
            <span class="faint">at</span> {frameName(report, frame)}{" "}
            <strong>{sourceLine(frame)}</strong>{" "}
            {frame.found_by === "GUESS" && <span class="badge warning">a guess</span>}
          </code>
        ) : (
          <span class="faint">Its stack is not in the report.</span>
        )}
      </button>
      {open && <StackView report={report} thread={thread} marks={{ noise }} />}
    </div>
  );
}

export function Deadlocks({ found }: { found: FoundReport }): JSX.Element {
  const { report } = found;
  const noise = useMemo(() => new Set(found.noise_frames), [found]);
  const cycles = (report.deadlocks ?? []).flatMap(({ tids }) => (tids?.length ? [tids] : []));
  return (
    <Gradual items={cycles} step={10}>
      {(tids) => (
        <section class="card deadlock" aria-label="Deadlock">
          <header>
            <h2>
              <strong>Deadlock</strong>{" "}
              {tids.length === 1
                ? "of a thread that waits for itself"
                : `of ${count(tids.length)} threads`}
            </h2>
          </header>
          <Gradual items={[...tids.entries()]} step={20}>
            {([index, tid]) => (
              <Link
                report={report}
                thread={threadWith(report, tid)}
                next={tids[(index + 1) % tids.length]}
                noise={noise}
              />
            )}
          </Gradual>
        </section>
      )}
    </Gradual>
  );
}
