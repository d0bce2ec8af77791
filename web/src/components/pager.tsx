import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { count } from "../format";
import { here, parameter } from "../location";
import { whenLoaded } from "../place";

const LAST_PAGE = 1_000_000;

function pageNumber(): number {
  const number = Number(parameter("page"));
  return Number.isInteger(number) && number > 1 ? Math.min(number, LAST_PAGE) : 1;
}

/** The request fields for the URL's page. A token would keep the counts of the first page's time. */
export function page(size: number): { limit: number; offset: number } {
  return { limit: size, offset: (pageNumber() - 1) * size };
}

export function isFirstPage(): boolean {
  return pageNumber() === 1;
}

/** It stands last in its list's card. `total` is absent while it is being counted. */
export function Pager(props: {
  size: number;
  rows: number;
  hasNext: boolean;
  total?: number;
}): JSX.Element | null {
  const { size, rows, hasNext, total } = props;
  const number = pageNumber();
  const turned = useRef<Element | null>(null);
  useLayoutEffect(() => {
    const card = turned.current;
    turned.current = null;
    if (!card) return;
    whenLoaded(card, () => {
      card.scrollIntoView();
      card.querySelector<HTMLElement>("[data-row], [role=region]")?.focus({ preventScroll: true });
    });
  }, [number]);
  if (!hasNext && number === 1) return null;

  const step = (label: string, to: number, possible: boolean) => (
    <a
      class="button"
      href={possible ? here({ page: to > 1 ? `${to}` : null }) : undefined}
      aria-disabled={!possible}
      onClick={(event) => (turned.current = event.currentTarget.closest(".card"))}
    >
      {label}
    </a>
  );
  const { offset } = page(size);
  const last = total === undefined ? number : Math.ceil(total / size);
  return (
    <nav class="pager" aria-label="Pages">
      <span class="faint grow">
        {rows === 0 ? "Past the end" : `${count(offset + 1)} to ${count(offset + rows)}`}
        {total !== undefined && ` of ${count(total)}`}
      </span>
      {step("First", 1, number > 1)}
      {step("Previous", Math.min(number - 1, last), number > 1)}
      {step("Next", number + 1, hasNext)}
    </nav>
  );
}
