import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { type ApiError, STALE, call } from "./client";
import type { Methods } from "./methods";

export interface Answer<T> {
  /** While another request is loading, this is still the previous one's. */
  data?: T;
  error?: ApiError;
  loading: boolean;
}

/**
 * Calls a method whenever its fields change and, if `live`, whenever the page goes stale. A refresh
 * waits for the call before it, so that a slow answer still arrives.
 */
export function useCall<Name extends keyof Methods>(
  name: Name,
  fields: Methods[Name][0] | null,
  live = true,
): Answer<Methods[Name][1]> & { refresh: () => void } {
  const key = JSON.stringify(fields);
  const [answer, setAnswer] = useState<{ key?: string; data?: Methods[Name][1]; error?: ApiError }>(
    {},
  );
  const refresh = useRef(() => {});

  // A plain effect would wait for the next paint before it asked.
  useLayoutEffect(() => {
    if (fields === null) return undefined;
    const stop = new AbortController();
    const { signal } = stop;
    let state: "idle" | "asking" | "outdated" = "idle";
    let failed = false;
    const settle = (data?: Methods[Name][1], error?: ApiError) => {
      if (signal.aborted) return;
      failed = error !== undefined;
      // A refresh that gets no answer leaves what the page had.
      const keeps = failed && !error?.isRefusal;
      setAnswer((old) => ({ key, error, data: keeps && old.key === key ? old.data : data }));
      const outdated = state === "outdated";
      state = "idle";
      if (outdated) ask();
    };
    const ask = () => {
      state = state === "idle" ? "asking" : "outdated";
      if (state !== "asking") return;
      call(name, fields, { signal }).then(settle, (error: ApiError) => settle(undefined, error));
    };
    refresh.current = ask;
    addEventListener(STALE, () => (live || failed) && ask(), { signal });
    ask();
    return () => stop.abort();
  }, [name, key]);

  const loading = answer.key !== key;
  const error = loading ? undefined : answer.error;
  return { data: answer.data, error, loading, refresh: refresh.current };
}
