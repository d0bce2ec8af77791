import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { type ApiError, STALE, call } from "./client";
import type { Methods } from "./methods";

export interface Answer<T> {
  /** While another request is loading, this is still the previous one's. */
  data?: T;
  error?: ApiError;
  loading: boolean;
}

/** Calls a method whenever its fields change and, if `live`, whenever the page goes stale. */
export function useCall<Name extends keyof Methods>(
  name: Name,
  fields: Methods[Name][0] | null,
  live = true,
): Answer<Methods[Name][1]> {
  const key = JSON.stringify(fields);
  const [answer, setAnswer] = useState<{ key?: string; data?: Methods[Name][1]; error?: ApiError }>(
    {},
  );
  const failed = answer.error !== undefined;
  const [round, setRound] = useState(0);

  useEffect(() => {
    if (!live && !failed) return undefined;
    const again = () => setRound((previous) => previous + 1);
    addEventListener(STALE, again);
    return () => removeEventListener(STALE, again);
  }, [live, failed]);

  // A plain effect would wait for the next paint before it asked.
  useLayoutEffect(() => {
    if (fields === null) return undefined;
    const pending = new AbortController();
    call(name, fields, pending.signal).then(
      (data) => setAnswer({ key, data }),
      (error: ApiError) => {
        if (pending.signal.aborted) return;
        // A refresh that fails leaves what the page had.
        setAnswer((old) => ({ key, error, data: old.key === key ? old.data : undefined }));
      },
    );
    return () => pending.abort();
  }, [name, key, round]);

  const loading = answer.key !== key;
  return { data: answer.data, error: loading ? undefined : answer.error, loading };
}
