// The URL is the page's whole state, so every view can be linked to and Back works.
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { leavePlace, returnToPlace } from "./place";

/** The path that a proxy serves the dashboard under, such as "/crashes", or else empty. */
export const ROOT = new URL("..", import.meta.url).pathname.slice(0, -1);

/** Fired on the window after each step through the history, even one to the same URL. */
export const MOVED = "epitaph:moved";

export type Changes = Record<string, string | null>;

/** The present path, below the root. */
export function path(): string {
  return location.pathname.slice(ROOT.length);
}

export function parameter(name: string): string {
  return new URLSearchParams(location.search).get(name) ?? "";
}

/** The URL of a path below the root with these parameters, less the empty ones. */
export function link(to: string, parameters: Changes = {}): string {
  const kept = Object.entries(parameters).filter((pair): pair is [string, string] => !!pair[1]);
  return ROOT + (kept.length === 0 ? to : `${to}?${new URLSearchParams(kept).toString()}`);
}

/** The present URL with some parameters changed. */
export function here(changes: Changes): string {
  return link(path(), {
    ...Object.fromEntries(new URLSearchParams(location.search)),
    ...changes,
  });
}

let shown = location.href;

export function navigate(url: string, replace = false): void {
  const before = location.pathname;
  leavePlace(shown);
  if (replace || url === before + location.search) history.replaceState(null, "", url);
  else history.pushState(null, "", url);
  if (before !== location.pathname) scrollTo(0, 0);
  shown = location.href;
  dispatchEvent(new Event(MOVED));
}

function followHistory(): void {
  leavePlace(shown);
  shown = location.href;
  dispatchEvent(new Event(MOVED));
  returnToPlace(shown);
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
    history.scrollRestoration = "manual";
    addEventListener("popstate", followHistory);
    addEventListener(MOVED, () => setUrl(location.href));
    addEventListener("click", followLink);
    // A view may have changed the URL as it was first drawn.
    setUrl(location.href);
  }, []);
}

export function useTitle(title: string | undefined): void {
  useEffect(() => {
    document.title = title ? `${title} · Epitaph` : "Epitaph";
  }, [title]);
}
