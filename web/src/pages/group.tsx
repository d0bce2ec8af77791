import type { JSX } from "preact";
import type { Distinction, Group } from "../api/methods";
import { useCall } from "../api/use-call";
import { Facets } from "../components/facets";
import { Filters } from "../components/filters";
import { GroupActions } from "../components/group-actions";
import { Ago, Badges, Card, Cause } from "../components/parts";
import { ReportList } from "../components/report-list";
import { Loaded } from "../components/states";
import { TrendChart } from "../components/trend-chart";
import { percent, plural } from "../format";
import { useTitle } from "../location";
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
            extra={<a href={`/reports/${id}`}>Open the latest report</a>}
          />
        </div>
      )}
    </Loaded>
  );
}

function Body({ group }: { group: Group }) {
  const term = `group:${group.id}`;
  return (
    <>
      <header class="heading">
        <div>
          <h1>{group.title}</h1>
          <p class="faint">
            <Badges group={group} />
            {plural(group.total, "crash")} in all · first <Ago time={group.first_seen_us} />
            {group.first_release && ` in ${group.first_release}`} · last{" "}
            <Ago time={group.last_seen_us} /> · <code>{group.id}</code>
          </p>
        </div>
        <GroupActions group={group} />
      </header>
      <Filters />
      <div class="columns">
        <div>
          <TrendChart term={term} />
          {group.latest_report && <Representative id={group.latest_report} />}
          <ReportList term={term} limit={20} />
        </div>
        <aside>
          <Distinctions id={group.id} />
          <Card title="Why these are grouped">
            <p class="faint lead">Every report of the group has these in common:</p>
            <ol class="signature inset">
              {group.signature.map((part) => (
                <li>
                  <code>{part}</code>
                </li>
              ))}
            </ol>
          </Card>
          <Facets term={term} />
        </aside>
      </div>
    </>
  );
}

export function GroupPage({ id }: { id: string }): JSX.Element {
  // The heading and the stack stay, whatever the search, and even when it has a mistake.
  const answer = useCall("GetGroup", { id, query: "", utc_offset_seconds: 0 });
  useTitle(answer.data?.group.title);
  return (
    <Loaded answer={answer} lines={12}>
      {({ group }) => (
        <div class="stacked">
          <Body group={group} />
        </div>
      )}
    </Loaded>
  );
}
