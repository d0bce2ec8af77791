// The small pieces that every view is made of.
import type { ComponentChildren, JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Group, LikelyCause } from "../api/methods";
import type { Int64 } from "../api/report";
import { ago, dateAndTime, words } from "../format";
import { here, parameter } from "../location";

export function Card(props: {
  title?: ComponentChildren;
  extra?: ComponentChildren;
  children: ComponentChildren;
}): JSX.Element {
  return (
    <section class="card">
      {props.title && (
        <header>
          <h2>{props.title}</h2>
          {props.extra}
        </header>
      )}
      {props.children}
    </section>
  );
}

export function Ago({ time }: { time: Int64 }): JSX.Element {
  return <time title={dateAndTime(time)}>{ago(time)}</time>;
}

export function Badges({ group }: { group: Partial<Group> }): JSX.Element {
  const state = group.state ?? "OPEN";
  return (
    <>
      {state === "OPEN" && group.is_new && <span class="badge new">new</span>}
      {state !== "OPEN" && (
        <span class={`badge ${words(state)}`}>
          {words(state)}
          {state === "RESOLVED" && group.resolved_in && ` in ${group.resolved_in}`}
        </span>
      )}
    </>
  );
}

/** Sets apart the JVM's flags and the `commands` in a text, which are there to be copied. */
function withCode(text: string): ComponentChildren {
  return text
    .split(/(`[^`]+`|'-XX:[^']+'|-X\S*\w)/)
    .map((part, index) => (index % 2 ? <code>{part.replaceAll("`", "")}</code> : part));
}

export function Cause({ cause }: { cause?: LikelyCause }): JSX.Element | null {
  if (!cause) return null;
  return (
    <section class="card cause" aria-label="Likely cause">
      <h2>
        <span class="label">Likely cause</span> {cause.summary}
      </h2>
      <ul>
        {cause.evidence?.map((line) => (
          <li>{line}</li>
        ))}
      </ul>
      {cause.next_step && (
        <p>
          <strong>Next step.</strong> {withCode(cause.next_step)}
        </p>
      )}
    </section>
  );
}

/** Names and values, less the rows that have no value. */
export function Facts({ rows }: { rows: [string, ComponentChildren][] }): JSX.Element {
  return (
    <dl class="facts">
      {rows
        .filter(([, value]) => value || value === 0)
        .map(([name, value]) => (
          <div>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

/** A button that says how its action went. */
export function ActionButton(props: {
  label: string;
  done: string;
  action: () => Promise<void>;
}): JSX.Element {
  const [outcome, setOutcome] = useState("");
  const show = (text: string, milliseconds: number) => {
    setOutcome(text);
    setTimeout(() => setOutcome(""), milliseconds);
  };
  const run = () =>
    void props.action().then(
      () => show(props.done, 2000),
      (error: Error) => show(error.message, 6000),
    );
  return (
    <button onClick={run} aria-live="polite">
      {outcome || props.label}
    </button>
  );
}

export async function copyText(text: string): Promise<void> {
  if (!isSecureContext) throw new Error("Copying needs HTTPS or localhost");
  await navigator.clipboard.writeText(text);
}

/** Draws a long list a step at a time, as its end comes into view. */
export function Gradual<T>(props: {
  items: T[];
  step?: number;
  children: (item: T) => ComponentChildren;
}): JSX.Element {
  const step = props.step ?? 100;
  const [shown, setShown] = useState(step);
  const more = useRef<HTMLButtonElement>(null);
  const left = props.items.length - shown;
  useEffect(() => {
    if (!more.current) return undefined;
    const watcher = new IntersectionObserver(
      (entries) => entries.some((entry) => entry.isIntersecting) && setShown(shown + step),
      { rootMargin: "400px" },
    );
    watcher.observe(more.current);
    return () => watcher.disconnect();
  }, [shown, left > 0]);
  return (
    <>
      {props.items.slice(0, shown).map(props.children)}
      {left > 0 && (
        <button ref={more} class="quiet more" onClick={() => setShown(shown + step)}>
          {left} more
        </button>
      )}
    </>
  );
}

export function Pager({ next }: { next: string }): JSX.Element | null {
  if (!next && !parameter("page")) return null;
  return (
    <nav class="pager" aria-label="Pages">
      {parameter("page") && (
        <a class="button" href={here({ page: null })}>
          First page
        </a>
      )}
      {next && (
        <a class="button" href={here({ page: next })} onClick={() => scrollTo(0, 0)}>
          Next page
        </a>
      )}
    </nav>
  );
}
