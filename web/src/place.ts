// Where the reader is on a page: how far down, and on which row. A browser's own memory of that is
// of no use, since a list is empty at the moment of going back to it.

const places = new Map<string, { top: number; row: string | null }>();
let waiting = 0;

/** Runs the action once nothing within the element is loading, unless the reader moves on first. */
export function whenLoaded(within: Element, action: () => void): void {
  cancelAnimationFrame(waiting);
  waiting = requestAnimationFrame(() => {
    waiting = 0;
    if (within.querySelector("[aria-busy=true]:not([hidden])")) whenLoaded(within, action);
    else action();
  });
}

export function leavePlace(url: string): void {
  const row = document.activeElement?.closest("a[data-row]")?.getAttribute("href") ?? null;
  if (!waiting) places.set(url, { top: scrollY, row });
  cancelAnimationFrame(waiting);
  waiting = 0;
}

export function returnToPlace(url: string): void {
  const place = places.get(url);
  whenLoaded(document.body, () => {
    scrollTo(0, place?.top ?? 0);
    [...document.querySelectorAll<HTMLElement>("a[data-row]")]
      .find((row) => row.getAttribute("href") === place?.row)
      ?.focus({ preventScroll: true });
  });
}
