import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { TopValuesResponseField } from "../api/methods";
import { useCall } from "../api/use-call";
import { count, percent } from "../format";
import { hasTerm, search, toggleTermLink } from "../search";
import { Card } from "./parts";
import { Loaded } from "./states";

const MOST_VALUES = 1000;

function Values(props: { facet: TopValuesResponseField; total: number; term: string }) {
  const { facet, total } = props;
  const [open, setOpen] = useState(false);
  const all = useCall(
    "TopValues",
    open ? { ...search(props.term), fields: [facet.field], limit: MOST_VALUES } : null,
  );
  const values = (open && !all.loading && all.data?.fields[0]?.values) || facet.values;
  const distinct = Number(facet.distinct);
  return (
    <div class="facet" role="group" aria-label={facet.field}>
      <h3>
        {facet.field}
        {distinct > facet.values.length && (
          <button class="quiet" aria-expanded={open} onClick={() => setOpen(!open)}>
            {count(distinct)} values
          </button>
        )}
      </h3>
      <div class="values" aria-busy={open && all.loading}>
        {values.map((each) => (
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
        {values.length === MOST_VALUES && distinct > MOST_VALUES && (
          <p class="faint">
            Search with {facet.field}: for the other {count(distinct - MOST_VALUES)}.
          </p>
        )}
      </div>
      {open && all.error && <p class="mistake">{all.error.message}</p>}
    </div>
  );
}

/** The commonest values in the URL's search, narrowed by `term`. A click narrows to one. */
export function Facets({ term }: { term: string }): JSX.Element | null {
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
                <Values key={facet.field} facet={facet} total={Number(total)} term={term} />
              ))}
          </div>
        )}
      </Loaded>
    </Card>
  );
}
