// The URL is the page's whole state, so every view can be linked to and Back works.
import { useEffect, useLayoutEffect, useState } from "preact/hooks";

const MOVED = "epitaph:moved";

export type Changes = Record<string, string | null>;

export function parameter(name: string): string {
  return new URLSearchParams(location.search).get(name) ?? "";
}

/** `path` with these parameters, less the empty ones. */
export function link(path: string, parameters: Changes = {}): string {
  const kept = Object.entries(parameters).filter((pair): pair is [string, string] => !!pair[1]);
  return kept.length === 0 ? path : `${path}?${new URLSearchParams(kept).toString()}`;
}

/** The present URL with some parameters changed. */
export function here(changes: Changes): string {
  return link(location.pathname, {
    ...Object.fromEntries(new URLSearchParams(location.search)),
    ...changes,
  });
}

export function navigate(url: string, replace = false): void {
  const path = location.pathname;
  if (replace || url === path + location.search) history.replaceState(null, "", url);
  else history.pushState(null, "", url);
  if (path !== location.pathname) scrollTo(0, 0);
  dispatchEvent(new Event(MOVED));
}

function followLink(event: MouseEvent): void {
  const anchor = event.target instanceof Element ? event.target.closest("a") : null;
  const href = anchor?.getAttribute("href");
  if (!href?.startsWith("/") || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)
    return;
  event.preventDefault();
  navigate(href);
}

/** Renders the caller again whenever the URL changes. */
export function useLocation(): void {
  const [, setUrl] = useState(location.href);
  useLayoutEffect(() => {
    const update = () => setUrl(location.href);
    addEventListener("popstate", update);
    addEventListener(MOVED, update);
    addEventListener("click", followLink);
  }, []);
}

export function useTitle(title: string | undefined): void {
  useEffect(() => {
    document.title = title ? `${title} · Epitaph` : "Epitaph";
  }, [title]);
}
