import type { JSX } from "preact";
import type { Facet } from "../api/methods";
import { useCall } from "../api/use-call";
import { count, percent } from "../format";
import { hasTerm, search, toggleTermLink } from "../search";
import { Card } from "./parts";
import { Loaded } from "./states";

function Values({ facet, total }: { facet: Facet; total: number }) {
  return (
    <div class="facet" role="group" aria-label={facet.field}>
      <h3>
        {facet.field}
        {Number(facet.distinct) > facet.values.length && (
          <span>{count(facet.distinct)} values</span>
        )}
      </h3>
      {facet.values.map((each) => (
        <a
          href={toggleTermLink(each.term)}
          aria-current={hasTerm(each.term)}
          title={`${each.value}: ${percent(Number(each.count) / total)}`}
          style={{ "--share": `${(100 * Number(each.count)) / total}%` }}
        >
          <span class="clip">{each.value}</span>
          <span class="number">{count(each.count)}</span>
        </a>
      ))}
    </div>
  );
}

/** The commonest values in the URL's search, narrowed by `term`. A click narrows to one. */
export function Facets({ term = "" }: { term?: string }): JSX.Element | null {
  const answer = useCall("TopValues", search(term));
  if (answer.data?.count === "0" || (answer.error && !answer.data)) return null;
  return (
    <Card>
      <Loaded answer={answer} lines={10}>
        {({ fields, count: total }) => (
          <div class="facets">
            {fields
              .filter((facet) => facet.values.length > 0)
              .map((facet) => (
                <Values facet={facet} total={Number(total)} />
              ))}
          </div>
        )}
      </Loaded>
    </Card>
  );
}
