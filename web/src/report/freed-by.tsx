import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { FoundReport } from "../api/methods";
import type { FreedBy as Freed } from "../api/report";
import { Card } from "../components/parts";
import { bytes, duration, joined, words } from "../format";
import { StackView } from "./stack";

function delay(freed: Freed): string {
  const ms = Number(freed.before_fault_us ?? 0) / 1e3;
  return ms < 1 ? "under 1 ms" : ms < 1e3 ? `${Math.floor(ms)} ms` : duration(ms / 1e3);
}

/** The thread that gave back the memory that the fault is in, as it was then. */
export function FreedBy({ found }: { found: FoundReport }): JSX.Element | null {
  const [unfolded, setUnfolded] = useState(false);
  const noise = useMemo(() => new Set(found.noise_frames), [found]);
  const { report } = found;
  const freed = report.freed_by;
  if (!freed) return null;
  const size = bytes(Number(BigInt(freed.end ?? 0) - BigInt(freed.start ?? 0)));
  const title = (
    <>
      Freed by {freed.name && <code>{freed.name}</code>}{" "}
      <span class="faint">
        {joined([freed.tid?.toString(), `${delay(freed)} before the fault`])}
      </span>
    </>
  );
  return (
    <Card title={title}>
      <p class="inset">
        <code>{words(freed.call ?? "a free")}</code> of {size}
        {freed.path && (
          <>
            , which held <code>{freed.path}</code>
          </>
        )}
      </p>
      {freed.stack === undefined ? (
        <div class="gap">{joined(["No stack was kept", freed.no_stack], ": ")}</div>
      ) : (
        <>
          <StackView report={report} thread={freed} marks={{ noise, unfolded }} />
          <footer class="legend">
            <span class="grow" />
            <label>
              <input type="checkbox" checked={unfolded} onChange={() => setUnfolded(!unfolded)} />{" "}
              Show runtime frames
            </label>
          </footer>
        </>
      )}
    </Card>
  );
}
