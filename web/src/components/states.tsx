// What stands in for content that is loading, failed or absent.
import type { ComponentChildren, JSX } from "preact";
import { STALE } from "../api/client";
import type { Answer } from "../api/use-call";
import { link } from "../location";

export function Notice(props: { title: string; children?: ComponentChildren }): JSX.Element {
  return (
    <div class="notice">
      <h2>{props.title}</h2>
      <p>{props.children}</p>
    </div>
  );
}

export function Retry(): JSX.Element {
  return <button onClick={() => dispatchEvent(new Event(STALE))}>Try again</button>;
}

export function Failure({ error }: { error: NonNullable<Answer<unknown>["error"]> }): JSX.Element {
  const titles: Record<number, string> = {
    400: "That request has a mistake",
    403: "Not allowed",
    404: "Not found",
  };
  return (
    <div role="alert">
      <Notice title={titles[error.status] ?? "This could not be loaded"}>
        {error.message}{" "}
        {error.status === 404 ? (
          <a href={link("/")}>See all groups</a>
        ) : (
          error.status !== 400 && <Retry />
        )}
      </Notice>
    </div>
  );
}

export function Loaded<T>(props: {
  answer: Answer<T>;
  /** How many lines the placeholder has. */
  lines?: number;
  children: (data: T) => ComponentChildren;
}): JSX.Element {
  const { data, error, loading } = props.answer;
  if (data !== undefined) {
    return (
      <div aria-busy={loading}>
        {error && <p class="outdated">This could not be refreshed. {error.message}</p>}
        {props.children(data)}
      </div>
    );
  }
  if (error) return <Failure error={error} />;
  return (
    <div class="skeleton" aria-busy="true" role="status" aria-label="Loading">
      {Array.from({ length: props.lines ?? 3 }, () => (
        <div />
      ))}
    </div>
  );
}
