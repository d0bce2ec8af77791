import type { JSX } from "preact";
import type { Group } from "../api/methods";
import { useCall } from "../api/use-call";
import { count, plural } from "../format";
import { here, navigate, parameter } from "../location";
import { search, searchLink } from "../search";
import { NoMatches } from "./filters";
import { Ago, Badges, Card, Pager } from "./parts";
import { Loaded } from "./states";

const ORDERS = {
  count: "Most crashes",
  last_seen: "Last seen",
  first_seen: "Newest",
  hosts: "Most hosts",
};
const STATES = [
  { name: "", label: "All", term: "" },
  { name: "unresolved", label: "Unresolved", term: "-state:resolved -state:ignored" },
  { name: "regressed", label: "Regressed", term: "-state:open -state:resolved -state:ignored" },
];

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
          last <Ago time={group.last_seen_us} /> · first <Ago time={group.first_seen_us} />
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

export function GroupList(): JSX.Element {
  const order = Object.hasOwn(ORDERS, parameter("sort")) ? parameter("sort") : "count";
  const state = STATES.find((each) => each.name === parameter("state"));
  const answer = useCall("ListGroups", {
    ...search(state?.term ?? ""),
    order: order.toUpperCase(),
    limit: 50,
    page_token: parameter("page"),
  });
  const controls = (
    <div class="actions">
      <nav class="segments" aria-label="State">
        {STATES.map((each) => (
          <a href={here({ state: each.name, page: null })} aria-current={each === state}>
            {each.label}
          </a>
        ))}
      </nav>
      <select
        aria-label="Order"
        value={order}
        onChange={(event) => navigate(here({ sort: event.currentTarget.value, page: null }))}
      >
        {Object.entries(ORDERS).map(([value, label]) => (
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
        {({ groups, next_page_token }) => (
          <>
            {groups.length === 0 && (
              <NoMatches what={state?.name ? `${state.name} groups` : "crashes"} />
            )}
            {groups.map((group) => (
              <Row key={group.id} group={group} />
            ))}
            <Pager next={next_page_token} />
          </>
        )}
      </Loaded>
    </Card>
  );
}
