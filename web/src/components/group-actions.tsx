import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { STALE, call } from "../api/client";
import type { Group, GroupState } from "../api/methods";

export function GroupActions({ group }: { group: Group }): JSX.Element {
  const [release, setRelease] = useState("");
  const [failure, setFailure] = useState("");
  const change = (state: GroupState) => (event: Event) => {
    event.preventDefault();
    setFailure("");
    call("SetGroupState", {
      id: group.id,
      state,
      release: state === "RESOLVED" ? release.trim() : "",
    }).then(
      () => dispatchEvent(new Event(STALE)),
      (error: Error) => setFailure(error.message),
    );
  };
  return (
    <form class="actions" onSubmit={change("RESOLVED")}>
      {group.state === "RESOLVED" || group.state === "IGNORED" ? (
        <button type="button" onClick={change("OPEN")}>
          Reopen
        </button>
      ) : (
        <>
          <input
            aria-label="Release with the fix"
            title="Crashes of older releases then leave the group resolved. Without a release, any later crash is a regression."
            placeholder="Fixed in release…"
            size={14}
            value={release}
            onInput={(event) => setRelease(event.currentTarget.value)}
          />
          <button class="primary">Resolve</button>
          <button type="button" onClick={change("IGNORED")}>
            Ignore
          </button>
        </>
      )}
      {failure && (
        <p class="mistake" role="alert">
          {failure}
        </p>
      )}
    </form>
  );
}
