import type { JSX } from "preact";
import type { CompareGroupResponseDistinction as Distinction, Group, Note } from "../api/methods";
import { useCall } from "../api/use-call";
import { Columns } from "../components/columns";
import { Filters } from "../components/filters";
import { GroupActions } from "../components/group-actions";
import { Handover } from "../components/handover";
import { Ago, Badges, Card, Cause, FirstSeen } from "../components/parts";
import { ReportList } from "../components/report-list";
import { Loaded } from "../components/states";
import { TrendChart } from "../components/trend-chart";
import { percent, plural } from "../format";
import { link, useTitle } from "../location";
import { CrashedThread } from "../report/crashed-thread";
import { Deadlocks } from "../report/locks";
import { search, toggleTermLink } from "../search";

function Comparison({ each }: { each: Distinction }) {
  return (
    <a class="distinction" href={toggleTermLink(each.term)} title={`Narrow to ${each.term}`}>
      <span class="clip">
        <span class="faint">{each.field}</span> {each.value}
      </span>
      <span class="meter own" style={{ "--share": `${100 * each.group_share}%` }} />
      <span class="number">{percent(each.group_share)} here</span>
      <span class="meter" style={{ "--share": `${100 * each.overall_share}%` }} />
      <span class="number faint">{percent(each.overall_share)} of all</span>
    </a>
  );
}

function Distinctions({ id }: { id: string }) {
  const answer = useCall("CompareGroup", { id, ...search() });
  return (
    <Card title="What sets it apart">
      <Loaded answer={answer}>
        {({ distinctions }) =>
          distinctions.length === 0 ? (
            <p class="inset faint">
              No release, JDK, host, CPU or annotation is markedly more common here than among all
              crashes.
            </p>
          ) : (
            distinctions.map((each) => <Comparison each={each} />)
          )
        }
      </Loaded>
    </Card>
  );
}

function Representative({ id }: { id: string }) {
  const answer = useCall("GetReport", { id }, false);
  return (
    <Loaded answer={answer} lines={8}>
      {(found) => (
        <div class="stacked">
          <Deadlocks found={found} />
          <Cause cause={found.cause} />
          <CrashedThread
            found={found}
            extra={<a href={link(`/reports/${id}`)}>Open the latest report</a>}
          />
        </div>
      )}
    </Loaded>
  );
}

function Signature({ parts }: { parts: string[] }) {
  return (
    <Card title="Why these are grouped">
      <p class="faint lead">Every report of the group has these in common:</p>
      <ol class="signature inset">
        {parts.map((part) => (
          <li>
            <code>{part}</code>
          </li>
        ))}
      </ol>
    </Card>
  );
}

function Body({ group, notes }: { group: Group; notes: Note[] }) {
  const term = `group:${group.id}`;
  // What is new depends on the search, as it does in the list.
  const matched = useCall("GetGroup", { id: group.id, ...search() });
  return (
    <>
      <header class="heading">
        <div>
          <h1>{group.title}</h1>
          <p class="faint">
            <Badges group={{ ...group, is_new: matched.data?.group.is_new }} />
            {plural(group.total, "crash")} in all · <FirstSeen group={group} /> · last{" "}
            <Ago time={group.last_seen_us} /> · <code>{group.id}</code>
          </p>
        </div>
        <GroupActions group={group} />
      </header>
      <Filters />
      <Columns
        term={term}
        lead={<Handover group={group} notes={notes} />}
        aside={
          <>
            <Distinctions id={group.id} />
            <Signature parts={group.signature} />
          </>
        }
      >
        <TrendChart term={term} />
        {group.latest_report && <Representative id={group.latest_report} />}
        <ReportList term={term} size={20} />
      </Columns>
    </>
  );
}

export function GroupPage({ id }: { id: string }): JSX.Element {
  // The heading and the stack stay, whatever the search, and even when it has a mistake.
  const answer = useCall("GetGroup", { id });
  useTitle(answer.data?.group.title);
  return (
    <Loaded answer={answer} lines={12}>
      {({ group, notes }) => (
        <div class="stacked">
          <Body group={group} notes={notes} />
        </div>
      )}
    </Loaded>
  );
}
