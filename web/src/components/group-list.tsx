import type { JSX } from "preact";
import type { Group } from "../api/methods";
import { useCall } from "../api/use-call";
import { count, plural } from "../format";
import { here, navigate, parameter } from "../location";
import { currentState, search, searchLink } from "../search";
import { NoMatches } from "./filters";
import { Pager, isFirstPage, page } from "./pager";
import { Ago, Badges, Card, FirstSeen } from "./parts";
import { Loaded } from "./states";

const PAGE_SIZE = 50;
const ORDERS = {
  count: ["COUNT", "Most crashes"],
  last_seen: ["LAST_SEEN", "Last seen"],
  first_seen: ["FIRST_EVER", "Newest"],
  hosts: ["HOSTS", "Most hosts"],
} as const;

function Sparkline({ counts }: { counts: number[] }) {
  const most = Math.max(1, ...counts);
  const bars = counts.map((value, x) =>
    value === 0 ? "" : `M${x} 24h.75v-${Math.max(2.5, (24 * value) / most)}h-.75z`,
  );
  return (
    <svg
      class="sparkline"
      viewBox={`0 0 ${counts.length} 25`}
      preserveAspectRatio="none"
      aria-hidden="true"
    >
      <path class="ground" d={`M0 24H${counts.length}v1H0z`} />
      <path d={bars.join("")} />
    </svg>
  );
}

function Row({ group }: { group: Group }) {
  const others = Number(group.service_count) - group.services.length;
  const settled = group.state === "RESOLVED" || group.state === "IGNORED";
  return (
    <a
      class={`row group-row${settled ? " settled" : ""}`}
      href={searchLink(`/groups/${group.id}`)}
      data-row
    >
      <span class="subject">
        <strong class="clip" title={group.title}>
          {group.title}
        </strong>
        <span class="clip faint">
          <Badges group={group} />
          {group.services.length > 0 && (
            <span class="services">
              {group.services.join(", ")}
              {others > 0 && ` +${others}`} ·{" "}
            </span>
          )}
          last <Ago time={group.last_seen_us} /> · <FirstSeen group={group} />
          {group.owner && ` · owned by ${group.owner}`}
          {group.note_count > 0 && ` · ${plural(group.note_count, "note")}`}
        </span>
      </span>
      <Sparkline counts={group.sparkline.map(Number)} />
      <span class="tally">
        <strong aria-label={plural(group.count, "crash")}>{count(group.count)}</strong>
        {group.hosts !== "0" && <span class="faint">{plural(group.hosts, "host")}</span>}
      </span>
    </a>
  );
}

/** The groups of the URL's search, narrowed by `term`. */
export function GroupList({ term }: { term: string }): JSX.Element {
  const order = (
    Object.hasOwn(ORDERS, parameter("sort")) ? parameter("sort") : "count"
  ) as keyof typeof ORDERS;
  const answer = useCall("ListGroups", {
    ...search(term),
    order: ORDERS[order][0],
    ...page(PAGE_SIZE),
  });
  const controls = (
    <div class="actions">
      <select
        aria-label="Order"
        value={order}
        onChange={(event) => navigate(here({ sort: event.currentTarget.value, page: null }))}
      >
        {Object.entries(ORDERS).map(([value, [, label]]) => (
          <option value={value}>{label}</option>
        ))}
      </select>
    </div>
  );
  return (
    <Card
      title={answer.data ? plural(answer.data.group_count, "group") : "Groups"}
      extra={controls}
    >
      <Loaded answer={answer} lines={10}>
        {({ groups, next_page_token, group_count }) => (
          <>
            {groups.length === 0 && isFirstPage() && (
              <NoMatches what={currentState() ? `${currentState()} groups` : "crashes"} />
            )}
            {groups.map((group) => (
              <Row key={group.id} group={group} />
            ))}
            <Pager
              size={PAGE_SIZE}
              rows={groups.length}
              hasNext={!!next_page_token}
              total={Number(group_count)}
            />
          </>
        )}
      </Loaded>
    </Card>
  );
}
