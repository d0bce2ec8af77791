import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { Facets } from "./facets";

// The width at which base.css leaves one column.
const oneColumn = matchMedia("(max-width: 960px)");

function useOneColumn(): boolean {
  const [matches, setMatches] = useState(oneColumn.matches);
  useLayoutEffect(() => {
    const update = () => setMatches(oneColumn.matches);
    oneColumn.addEventListener("change", update);
    return () => oneColumn.removeEventListener("change", update);
  }, []);
  return matches;
}

/** Results, and beside them their facets. With no room for that, those come first, folded. */
export function Columns(props: {
  /** Narrows the facets. */
  term: string;
  /** Stays near the top at any width. */
  lead?: ComponentChildren;
  aside?: ComponentChildren;
  children: ComponentChildren;
}): JSX.Element {
  const narrow = useOneColumn();
  const facets = <Facets term={props.term} />;
  return (
    <div class="columns">
      <div>
        {narrow && (
          <details class="folded">
            <summary>Narrow by service, release, host…</summary>
            {facets}
          </details>
        )}
        {narrow && props.lead}
        {props.children}
      </div>
      <aside>
        {!narrow && props.lead}
        {props.aside}
        {!narrow && facets}
      </aside>
    </div>
  );
}
