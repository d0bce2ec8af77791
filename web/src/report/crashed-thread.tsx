import type { ComponentChildren, JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { FoundReport } from "../api/methods";
import { Card } from "../components/parts";
import { joined, plural } from "../format";
import { link } from "../location";
import { Access } from "./access";
import { endingRole } from "./endings";
import { Waiting } from "./locks";
import { StackView } from "./stack";
import { stacksAge, threadState } from "./thread-words";

const threadRoles: Record<string, string> = {
  SNAPSHOT: "Calling thread",
  JAVA_OOM: "Thread that got the error",
};

export function CrashedThread({
  found,
  extra,
}: {
  found: FoundReport;
  extra?: ComponentChildren;
}): JSX.Element {
  const [unfolded, setUnfolded] = useState(false);
  const { report, signature_frames: signature } = found;
  const noise = useMemo(() => new Set(found.noise_frames), [found]);
  const thread = report.threads?.find((each) => each.crashed);
  if (!thread) {
    const age = stacksAge(report);
    const title = age && report.threads ? "Last stacks" : "No crashed thread";
    return (
      <Card title={report.hang ? "All threads" : title} extra={extra}>
        <p class="inset faint">
          {report.stacks && report.threads ? (
            <>
              The report has{" "}
              <a href={link(`/reports/${report.id}`, { tab: "threads" })}>
                the stacks of {plural(report.threads.length, "thread")}
              </a>
              {age && `, taken ${age}`}.
            </>
          ) : (
            "The process ended without a moment to look at its threads."
          )}
        </p>
      </Card>
    );
  }
  const title = (
    <>
      {threadRoles[report.kind ?? ""] ?? endingRole(report) ?? "Crashed thread"}{" "}
      {thread.name && <code>{thread.name}</code>}{" "}
      <span class="faint">{joined([thread.tid?.toString(), threadState(thread)])}</span>
    </>
  );
  return (
    <Card title={title} extra={extra}>
      {thread.waits_for && (
        <p class="waiting">
          <Waiting report={report} wait={thread.waits_for} />
        </p>
      )}
      <Access report={report} thread={thread} />
      <StackView report={report} thread={thread} marks={{ noise, signature, unfolded }} />
      <footer class="legend">
        <span class="java">
          <span class="letter">J</span> Java (j: interpreted)
        </span>
        <span class="native">
          <span class="letter">C</span> Native
        </span>
        <span class="vm">
          <span class="letter">V</span> JVM (v: stub)
        </span>
        <span>
          <span class="grouping">◆</span> Decides the group
        </span>
        <span class="grow" />
        <label>
          <input type="checkbox" checked={unfolded} onChange={() => setUnfolded(!unfolded)} /> Show
          runtime frames
        </label>
      </footer>
    </Card>
  );
}
