// Whether the server is there, and changes that must not be made after the page has given up.
import { useLayoutEffect, useState } from "preact/hooks";
import { type ApiError, NO_ANSWER, STALE, call } from "./client";
import type { GetStatusResponse, Methods } from "./methods";

const PROBE_EVERY_MS = 3000;
const PATIENCE_MS = 3000;
const TIMEOUT_MS = 10_000;
// A change that the server starts at its deadline has this long to be answered.
const ANSWER_MS = 2000;

/** How far the server's clock is ahead of the browser's. */
let clockOffsetMs: number | undefined;

export interface Connection {
  /** The last that came. */
  status?: GetStatusResponse;
  trouble?: string;
}

/** Asks for the server's status every few seconds, and refreshes the page when it is back. */
export function useConnection(): Connection {
  const [connection, setConnection] = useState<Connection>({});
  useLayoutEffect(() => {
    const stop = new AbortController();
    let asking = false;
    let troubled = false;
    const warn = (trouble: string) => {
      troubled = true;
      setConnection((old) => ({ ...old, trouble }));
    };
    const probe = async () => {
      if (asking || document.hidden) return;
      asking = true;
      const slow = setTimeout(() => warn(NO_ANSWER), PATIENCE_MS);
      try {
        const status = await call("GetStatus", {}, { timeoutMs: TIMEOUT_MS });
        clockOffsetMs = Number(status.time_us) / 1e3 - Date.now();
        setConnection({ status });
        if (troubled) dispatchEvent(new Event(STALE));
        troubled = false;
      } catch (error) {
        warn((error as ApiError).message);
      }
      clearTimeout(slow);
      asking = false;
    };
    const ask = () => void probe();
    const timer = setInterval(ask, PROBE_EVERY_MS);
    addEventListener(STALE, ask, { signal: stop.signal });
    ask();
    return () => {
      clearInterval(timer);
      stop.abort();
    };
  }, []);
  return connection;
}

type Change = "SetGroupState" | "UpdateGroup" | "AddNote" | "DeleteNote";

/** Makes the change within seconds or never, and then refreshes the page. */
export async function change<Name extends Change>(
  name: Name,
  fields: Methods[Name][0],
): Promise<void> {
  const deadline_us =
    clockOffsetMs === undefined
      ? undefined
      : `${Math.round(Date.now() + clockOffsetMs + TIMEOUT_MS - ANSWER_MS)}000`;
  try {
    await call(name, { ...fields, deadline_us }, { timeoutMs: TIMEOUT_MS });
  } catch (error) {
    if ((error as ApiError).message !== NO_ANSWER) throw error;
    throw new Error("The server did not answer. It will not make the change later: try again.");
  } finally {
    dispatchEvent(new Event(STALE));
  }
}
