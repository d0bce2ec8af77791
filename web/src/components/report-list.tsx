import type { JSX } from "preact";
import type { ReportSummary } from "../api/methods";
import { useCall } from "../api/use-call";
import { count, joined } from "../format";
import { parameter } from "../location";
import { search } from "../search";
import { NoMatches } from "./filters";
import { Ago, Card, Pager } from "./parts";
import { Loaded } from "./states";

function Row({ report, titled }: { report: ReportSummary; titled: boolean }) {
  const where = joined([
    joined([report.service, report.release], " "),
    report.host,
    report.jvm_version && `JVM ${report.jvm_version}`,
  ]);
  return (
    <a class="row report-row" href={`/reports/${report.id}`} data-row>
      <code class="faint">{report.id.slice(0, 8)}</code>
      <span class="subject">
        {titled && <strong class="clip">{report.title}</strong>}
        <span class={titled ? "clip faint" : "clip"}>{where}</span>
      </span>
      <span class="faint number">
        {report.suppressed !== "0" && (
          <span class="badge" title="Counted in a crash loop, without a report of their own">
            +{count(report.suppressed)}
          </span>
        )}{" "}
        <Ago time={report.time_us} />
      </span>
    </a>
  );
}

/** The reports of the URL's search, newest first: all of them, or one group's. */
export function ReportList({ term = "", limit }: { term?: string; limit: number }): JSX.Element {
  const answer = useCall("ListReports", { ...search(term), limit, page_token: parameter("page") });
  return (
    <Card title="Reports">
      <Loaded answer={answer} lines={8}>
        {({ reports, next_page_token }) => (
          <>
            {reports.length === 0 && <NoMatches what="reports" />}
            {reports.map((report) => (
              <Row key={report.id} report={report} titled={!term} />
            ))}
            <Pager next={next_page_token} />
          </>
        )}
      </Loaded>
    </Card>
  );
}
