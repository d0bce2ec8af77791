import type { Methods } from "./methods";

const TOKEN_KEY = "epitaph.token";

export class ApiError extends Error {
  /** `status` is zero when the server could not be reached. */
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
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

export async function request(route: string, init: RequestInit = {}): Promise<Response> {
  const token = localStorage.getItem(TOKEN_KEY);
  const headers: HeadersInit = token === null ? {} : { Authorization: `Bearer ${token}` };
  const response = await fetch(`/api/v1/${route}`, { ...init, headers }).catch(() => {
    throw new ApiError(0, "The server cannot be reached.");
  });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event(SIGNED_OUT));
  // A proxy's error page is not JSON.
  const body = (await response.json().catch(() => ({}))) as { error?: { message?: string } };
  throw new ApiError(
    response.status,
    body.error?.message ?? `The server answered ${response.status}.`,
  );
}

export async function call<Name extends keyof Methods>(
  name: Name,
  fields: Methods[Name][0],
  signal?: AbortSignal,
): Promise<Methods[Name][1]> {
  const response = await request(name, { method: "POST", body: JSON.stringify(fields), signal });
  return (await response.json()) as Methods[Name][1];
}
