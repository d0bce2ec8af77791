// The small pieces that every view is made of.
import type { ComponentChildren, JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Group, LikelyCause } from "../api/methods";
import type { Int64 } from "../api/report";
import { ago, count, dateAndTime, dayAndMinute, words } from "../format";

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

function stateText(group: Partial<Group>): string {
  const { state = "OPEN", resolved_in: release, ignored_until_us: until = "0" } = group;
  if (state === "RESOLVED" && release) return `resolved in ${release}`;
  if (state === "REGRESSED" && release) return `regressed after the fix in ${release}`;
  return until === "0" ? words(state) : `ignored until ${dayAndMinute(until)}`;
}

export function Badges({ group }: { group: Partial<Group> }): JSX.Element {
  const state = group.state ?? "OPEN";
  return (
    <>
      {state === "OPEN" && group.is_new && <span class="badge new">new</span>}
      {state !== "OPEN" && <span class={`badge ${words(state)}`}>{stateText(group)}</span>}
    </>
  );
}

/** "first in 2.5.0, 3 d ago", whatever the search. Another service's release has that one's name. */
export function FirstSeen({ group }: { group: Group }): JSX.Element {
  const elsewhere = group.services.some((service) => service !== group.first_service);
  const release = elsewhere ? `${group.first_service} ${group.first_release}` : group.first_release;
  return (
    <>
      first {group.first_release && `in ${release}, `}
      <Ago time={group.first_ever_us} />
    </>
  );
}

/** Sets apart the JVM's flags and the `commands` in a text, which are there to be copied. */
function withCode(text: string): ComponentChildren {
  return text
    .split(/(`[^`]+`|'-XX:[^']+'|-X\S*\w)/)
    .map((part, index) => (index % 2 ? <code>{part.replaceAll("`", "")}</code> : part));
}

export function Cause({ cause }: { cause?: Partial<LikelyCause> }): JSX.Element | null {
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

/** A button that says how its action is going, and how it went. */
export function ActionButton(props: {
  label: string;
  done: string;
  title?: string;
  action: () => Promise<void>;
}): JSX.Element {
  const [outcome, setOutcome] = useState("");
  const [pending, setPending] = useState(false);
  const show = (text: string, milliseconds: number) => {
    setPending(false);
    setOutcome(text);
    setTimeout(() => setOutcome(""), milliseconds);
  };
  const run = () => {
    if (pending) return;
    setPending(true);
    props.action().then(
      () => show(props.done, 2000),
      (error: Error) => show(error.message, 6000),
    );
  };
  return (
    <button
      onClick={run}
      title={props.title}
      class={pending ? "pending" : undefined}
      aria-disabled={pending}
      aria-live="polite"
    >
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
          {count(left)} more
        </button>
      )}
    </>
  );
}
