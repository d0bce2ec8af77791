// What a report says of a hang, of a shutdown and of a Java exception.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { FoundReport } from "../api/methods";
import type { Report } from "../api/report";
import { Card } from "../components/parts";
import { dateAndTime, duration, joined } from "../format";
import { StackView } from "./stack";

export function Exceptions({ found }: { found: FoundReport }): JSX.Element {
  const { report } = found;
  const noise = useMemo(() => new Set(found.noise_frames), [found]);
  return (
    <>
      {report.exceptions?.map((exception, index) => (
        <Card
          title={
            <>
              {index === 0 ? "Uncaught" : "Caused by"} <code>{exception.type}</code>
            </>
          }
        >
          {exception.message && <pre class="inset message">{exception.message}</pre>}
          <StackView report={report} thread={exception} marks={{ noise }} />
        </Card>
      ))}
    </>
  );
}

/** What that thread has done, where it has not crashed. */
export function endingRole(report: Report): string | undefined {
  if (report.kind === "EXIT" && !report.signal) return "Exiting thread";
  return report.kind === "HANG" || report.kind === "KILLED" ? "Stuck thread" : undefined;
}

/** Rows for the report's details. */
export function endingFacts(report: Report): [string, string | undefined][] {
  const { hang, stop_time_us: stopped } = report;
  const lasted = (Number(hang?.end_time_us) - Number(report.time_us)) / 1e6;
  return [
    ["Told to stop", stopped && dateAndTime(stopped)],
    [
      "Ended",
      hang?.end_time_us &&
        joined([
          hang.end === "EXIT" ? "By itself" : "By a kill",
          lasted >= 0 && `${duration(lasted)} after the hang was proven`,
        ]),
    ],
  ];
}
