import type { JSX } from "preact";
import { useEffect } from "preact/hooks";
import { request } from "../api/client";
import type { FoundReport, Group } from "../api/methods";
import { useCall } from "../api/use-call";
import { ActionButton, Ago, Badges, Cause, copyText } from "../components/parts";
import { Loaded } from "../components/states";
import { count, joined } from "../format";
import { link, parameter, path, useTitle } from "../location";
import { Annotations, Attachment, Blobs, Breadcrumbs } from "../report/application-data";
import { Circumstances, Launch, Missing, Registers } from "../report/circumstances";
import { CrashedThread } from "../report/crashed-thread";
import { Exceptions } from "../report/endings";
import { FreedBy } from "../report/freed-by";
import { Deadlocks } from "../report/locks";
import { HeapClasses, ResidentMemory } from "../report/memory";
import { Modules } from "../report/modules";
import { Threads } from "../report/threads";

async function download(id: string, extension: string): Promise<void> {
  const content = await request(`reports/${id}.${extension}`);
  const anchor = document.createElement("a");
  anchor.href = URL.createObjectURL(new Blob([content]));
  anchor.download = `${id}.${extension}`;
  anchor.click();
  URL.revokeObjectURL(anchor.href);
}

async function copyReport(id: string): Promise<void> {
  await copyText(new TextDecoder().decode(await request(`reports/${id}.txt`)));
}

function Summary({ found }: { found: FoundReport }) {
  const { report } = found;
  const thread = !report.exceptions && <CrashedThread found={found} />;
  const parts = <ResidentMemory report={report} />;
  const classes = <HeapClasses report={report} />;
  // What says most about the death comes first.
  const story =
    report.kind === "JAVA_OOM" || report.hang?.kind === "COLLECTING"
      ? [classes, thread, parts]
      : report.kind === "OOM_KILLED" || report.kind === "NATIVE_OOM"
        ? [parts, classes, thread]
        : [thread, parts, classes];
  return (
    <div class="columns wide-aside">
      <div>
        <Deadlocks found={found} />
        <Exceptions found={found} />
        {report.message && !report.exceptions && (
          <pre class="card inset message">{report.message}</pre>
        )}
        <Cause cause={found.cause} />
        <FreedBy found={found} />
        {story}
        <Blobs report={report} />
        <Breadcrumbs report={report} />
        <Registers report={report} />
      </div>
      <aside>
        <Circumstances report={report} />
        <Annotations report={report} />
        <Missing report={report} />
      </aside>
    </div>
  );
}

/** On a narrow screen the row of tabs scrolls. */
function revealTab(tab: HTMLElement | null): void {
  const row = tab?.parentElement;
  if (row) row.scrollLeft = tab.offsetLeft + (tab.offsetWidth - row.clientWidth) / 2;
}

function Body({ found, group }: { found: FoundReport; group: Partial<Group> }) {
  const { report } = found;
  const tabs = [
    { name: "", label: "Crash", view: <Summary found={found} /> },
    {
      name: "threads",
      label: "Threads",
      size: report.threads?.length ?? 0,
      view: <Threads found={found} />,
    },
    {
      name: "modules",
      label: "Modules",
      size: report.modules?.length ?? 0,
      view: <Modules report={report} />,
    },
    { name: "process", label: "Process", view: <Launch report={report} /> },
    ...(report.attachments ?? []).map((each) => ({
      name: each.name ?? "attachment",
      label: each.name ?? "attachment",
      size: undefined,
      view: <Attachment attachment={each} />,
    })),
  ].filter((tab) => tab.size !== 0);
  const where = joined([joined([report.service, report.release], " "), report.host?.name], " on ");
  const current = tabs.find((tab) => tab.name === parameter("tab")) ?? tabs[0];
  return (
    <div class="stacked">
      <header class="heading">
        <div>
          <h1>{found.title}</h1>
          <p class="faint">
            <Badges group={group} />
            {where && <span>{where} · </span>}
            <Ago time={report.time_us ?? "0"} />
            {group.id && (
              <>
                {" "}
                ·{" "}
                <a href={link(`/groups/${group.id}`, { range: "all" })}>
                  {group.total === "1"
                    ? "The only crash in its group"
                    : `One of ${count(group.total ?? 0)} in its group`}
                </a>
              </>
            )}
          </p>
        </div>
        <div class="actions">
          <ActionButton
            label="Copy as text"
            done="Copied"
            title="For a ticket or a vendor: all threads, build ids and JVM options"
            action={() => copyReport(report.id)}
          />
          <ActionButton
            label="Download report"
            done="Downloaded"
            title="The whole report with its attachments, for crashctl show and import"
            action={() => download(report.id, "report")}
          />
          <ActionButton
            label="Download text"
            done="Downloaded"
            action={() => download(report.id, "txt")}
          />
          <ActionButton
            label="Download JSON"
            done="Downloaded"
            action={() => download(report.id, "json")}
          />
        </div>
      </header>
      <nav class="tabs" aria-label="Parts of the report">
        {tabs.map((tab) => (
          <a
            ref={tab === current ? revealTab : undefined}
            href={link(path(), { tab: tab.name })}
            aria-current={tab === current}
          >
            {tab.label} {tab.size !== undefined && <span class="badge">{count(tab.size)}</span>}
          </a>
        ))}
      </nav>
      {current?.view}
    </div>
  );
}

export function ReportPage({ id }: { id: string }): JSX.Element {
  const answer = useCall("GetReport", { id }, false);
  useTitle(answer.data?.title);
  // A report is large, so its group is asked whether it is still there, and what state it is in.
  const own = answer.data?.report.id;
  const watched = useCall(
    "GetGroup",
    own ? { id: answer.data?.group?.id, query: `id:${own}` } : null,
  );
  const group = watched.loading ? undefined : watched.data?.group;
  const isGone = group ? group.latest_report !== own : watched.error?.status === 404;
  useEffect(() => {
    if (isGone) answer.refresh();
  }, [isGone]);
  return (
    <Loaded answer={answer} lines={14}>
      {(found) => <Body found={found} group={{ ...(group ?? found.group), is_new: false }} />}
    </Loaded>
  );
}
