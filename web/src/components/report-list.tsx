import type { JSX } from "preact";
import type { ReportSummary } from "../api/methods";
import { useCall } from "../api/use-call";
import { count, joined, plural } from "../format";
import { link } from "../location";
import { search } from "../search";
import { NoMatches } from "./filters";
import { Pager, isFirstPage, page } from "./pager";
import { Ago, Card } from "./parts";
import { Loaded } from "./states";

function Row({ report, titled }: { report: ReportSummary; titled: boolean }) {
  const where = joined([
    joined([report.service, report.release], " "),
    report.host,
    report.jvm_version && `JVM ${report.jvm_version}`,
  ]);
  return (
    <a class="row report-row" href={link(`/reports/${report.id}`)} data-row>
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

/** The reports of the URL's search, narrowed by `term`, newest first. */
export function ReportList(props: { term: string; size: number; titled?: boolean }): JSX.Element {
  const { term, size } = props;
  const answer = useCall("ListReports", { ...search(term), ...page(size) });
  // Counting them all takes longer than a page, so it is a call of its own.
  const hasPages = !isFirstPage() || !!answer.data?.next_page_token;
  const counted = useCall(
    "ListReports",
    hasPages ? { ...search(term), limit: 1, with_report_count: true } : null,
  );
  const inAll = counted.loading || !counted.data ? undefined : Number(counted.data.report_count);
  const total = hasPages ? inAll : answer.data?.reports.length;
  return (
    <Card title={total === undefined ? "Reports" : plural(total, "report")}>
      <Loaded answer={answer} lines={8}>
        {({ reports, next_page_token }) => (
          <>
            {reports.length === 0 && isFirstPage() && <NoMatches what="reports" />}
            {reports.map((report) => (
              <Row key={report.id} report={report} titled={props.titled ?? false} />
            ))}
            <Pager size={size} rows={reports.length} hasNext={!!next_page_token} total={total} />
          </>
        )}
      </Loaded>
    </Card>
  );
}
