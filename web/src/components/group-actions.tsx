import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { change } from "../api/connection";
import type { Group, SetGroupStateRequest } from "../api/methods";
import { useChange } from "./use-change";

const CHOSEN = "chosen";
const SPELLS = {
  "": "for good",
  "1h": "for an hour",
  "1d": "for a day",
  "7d": "for a week",
  "30d": "for 30 days",
  [CHOSEN]: "until…",
};

/** Each button keeps its place in every state, so that pressing one twice does no more than once. */
export function GroupActions({ group }: { group: Group }): JSX.Element {
  const [release, setRelease] = useState(group.state === "RESOLVED" ? group.resolved_in : "");
  const [spell, setSpell] = useState("");
  const [time, setTime] = useState("");
  const { run, button, outcome } = useChange();
  const set = (fields: SetGroupStateRequest) =>
    change("SetGroupState", { id: group.id, ...fields });
  const ignore = async () => {
    if (spell === CHOSEN && !time) throw new Error("Choose the day and the time.");
    await set({ state: "IGNORED", until: spell === CHOSEN ? new Date(time).toISOString() : spell });
  };
  return (
    <div class="actions group-actions">
      <form onSubmit={run("resolve", () => set({ state: "RESOLVED", release }))}>
        <button {...button("resolve", "primary")}>Resolve</button>
        <input
          aria-label="Release with the fix"
          title="Crashes of older releases then leave the group resolved. Without a release, any later crash is a regression."
          placeholder="in release…"
          size={10}
          value={release}
          onInput={(event) => setRelease(event.currentTarget.value)}
        />
      </form>
      <form onSubmit={run("ignore", ignore)}>
        <button {...button("ignore")}>Ignore</button>
        <select
          aria-label="How long to ignore it"
          value={spell}
          onChange={(event) => setSpell(event.currentTarget.value)}
        >
          {Object.entries(SPELLS).map(([value, label]) => (
            <option value={value}>{label}</option>
          ))}
        </select>
        {spell === CHOSEN && (
          <input
            type="datetime-local"
            aria-label="Ignore until"
            value={time}
            onInput={(event) => setTime(event.currentTarget.value)}
          />
        )}
      </form>
      <button
        {...button("reopen")}
        disabled={group.state === "OPEN" || group.state === "REGRESSED"}
        onClick={run("reopen", () => set({ state: "OPEN" }))}
      >
        Reopen
      </button>
      {outcome}
    </div>
  );
}
