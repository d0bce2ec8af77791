import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { type ApiError, call, setToken } from "../api/client";
import { useChange } from "../components/use-change";
import { useTitle } from "../location";

export function SignIn({ done }: { done: () => void }): JSX.Element {
  useTitle("Sign in");
  const input = useRef<HTMLInputElement>(null);
  const { run, button, outcome } = useChange();
  useEffect(() => input.current?.focus(), []);
  const submit = async () => {
    const token = input.current?.value.trim() ?? "";
    if (!/^[!-~]+$/.test(token)) throw new Error("A token has no spaces or accents.");
    await call("GetStatus", {}, { token, timeoutMs: 10_000 }).catch((error: ApiError) => {
      throw error.status === 401 ? new Error("The server does not know that token.") : error;
    });
    setToken(token);
    done();
  };
  return (
    <form class="card welcome narrow" onSubmit={run("sign in", submit)}>
      <h1>Sign in</h1>
      <p class="faint">
        This server asks for a token: one with the read scope to look, or with the admin scope to
        resolve, ignore and add notes too.
      </p>
      <label>
        Token
        <input ref={input} type="password" autocomplete="current-password" required />
      </label>
      {outcome}
      <button {...button("sign in", "primary")}>Sign in</button>
    </form>
  );
}
