import type { JSX } from "preact";
import { Facets } from "../components/facets";
import { Filters } from "../components/filters";
import { GroupList } from "../components/group-list";
import { ReportList } from "../components/report-list";
import { TrendChart } from "../components/trend-chart";
import { useTitle } from "../location";

export function Overview({ of }: { of: "Groups" | "Reports" }): JSX.Element {
  useTitle(of);
  return (
    <>
      <Filters />
      <div class="columns">
        <div>
          <TrendChart />
          {of === "Groups" ? <GroupList /> : <ReportList limit={50} />}
        </div>
        <aside>
          <Facets />
        </aside>
      </div>
    </>
  );
}
