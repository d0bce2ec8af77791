import { ROOT } from "../location";
import type { Methods } from "./methods";

// Servers under different paths of one host share its storage.
const TOKEN_KEY = ROOT ? `epitaph.token:${ROOT}` : "epitaph.token";
const TIMEOUT_MS = 60_000;

export const NO_ANSWER = "The server does not answer.";

export class ApiError extends Error {
  /** `status` is zero when no answer came. */
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }

  /** Whether the server has said no, so that what it said before no longer holds. */
  get isRefusal(): boolean {
    return this.status >= 400 && this.status <= 404;
  }
}

/** Fired on the window when the data on the page may be out of date. */
export const STALE = "epitaph:stale";
/** Fired on the window when the server wants a token that the page does not have. */
export const SIGNED_OUT = "epitaph:signed-out";

export function hasToken(): boolean {
  return localStorage.getItem(TOKEN_KEY) !== null;
}

export function setToken(token: string | null): void {
  if (token === null) localStorage.removeItem(TOKEN_KEY);
  else localStorage.setItem(TOKEN_KEY, token);
}

/** Calls back when another tab signs in or out. */
export function watchToken(changed: () => void): void {
  addEventListener("storage", ({ key }) => (key === TOKEN_KEY || key === null) && changed());
}

interface Options {
  signal?: AbortSignal;
  timeoutMs?: number;
  /** In place of the stored one. */
  token?: string;
}

function refusal(status: number, text: string): ApiError {
  if (status === 401) dispatchEvent(new Event(SIGNED_OUT));
  try {
    return new ApiError(status, (JSON.parse(text) as { error: Error }).error.message);
  } catch {
    // A proxy's error page is not JSON.
    if (status >= 502 && status <= 504)
      return new ApiError(status, "The server cannot be reached.");
    return new ApiError(status, `The server answered ${status}.`);
  }
}

/** The whole answer. With a body, the request is a POST. */
export async function request(
  route: string,
  body?: string,
  options: Options = {},
): Promise<ArrayBuffer> {
  const token = options.token ?? localStorage.getItem(TOKEN_KEY);
  const stop = new AbortController();
  const timer = setTimeout(() => stop.abort(), options.timeoutMs ?? TIMEOUT_MS);
  const abort = () => stop.abort();
  options.signal?.addEventListener("abort", abort);
  try {
    const response = await fetch(`${ROOT}/api/v1/${route}`, {
      method: body === undefined ? "GET" : "POST",
      body,
      headers: token === null ? {} : { Authorization: `Bearer ${token}` },
      signal: stop.signal,
    });
    if (!response.ok) throw refusal(response.status, await response.text());
    return await response.arrayBuffer();
  } catch (error) {
    if (error instanceof ApiError) throw error;
    throw new ApiError(0, stop.signal.aborted ? NO_ANSWER : "The server cannot be reached.");
  } finally {
    clearTimeout(timer);
    options.signal?.removeEventListener("abort", abort);
  }
}

export async function call<Name extends keyof Methods>(
  name: Name,
  fields: Methods[Name][0],
  options?: Options,
): Promise<Methods[Name][1]> {
  const answer = await request(name, JSON.stringify(fields), options);
  return JSON.parse(new TextDecoder().decode(answer)) as Methods[Name][1];
}
