import type { JSX } from "preact";
import { Columns } from "../components/columns";
import { Filters } from "../components/filters";
import { GroupList } from "../components/group-list";
import { ReportList } from "../components/report-list";
import { TrendChart } from "../components/trend-chart";
import { useTitle } from "../location";
import { currentState } from "../search";

export function Overview({ of }: { of: "Groups" | "Reports" }): JSX.Element {
  useTitle(of);
  const term = currentState() && `state:${currentState()}`;
  return (
    <>
      <Filters withStates />
      <Columns term={term}>
        <TrendChart term={term} />
        {of === "Groups" ? <GroupList term={term} /> : <ReportList term={term} size={50} titled />}
      </Columns>
    </>
  );
}
