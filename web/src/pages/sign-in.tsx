import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { type ApiError, call, setToken } from "../api/client";
import { useTitle } from "../location";

export function SignIn({ done }: { done: () => void }): JSX.Element {
  useTitle("Sign in");
  const input = useRef<HTMLInputElement>(null);
  const [failure, setFailure] = useState("");
  useEffect(() => input.current?.focus(), []);
  const submit = (event: Event) => {
    event.preventDefault();
    const token = input.current?.value.trim() ?? "";
    if (!/^[!-~]+$/.test(token)) {
      setFailure("A token has no spaces or accents.");
      return;
    }
    setToken(token);
    call("GetStatus", {}).then(done, (error: ApiError) => {
      setToken(null);
      setFailure(error.status === 401 ? "The server does not know that token." : error.message);
    });
  };
  return (
    <form class="card welcome narrow" onSubmit={submit}>
      <h1>Sign in</h1>
      <p class="faint">
        This server asks for a token: one with the read scope to look, or with the admin scope to
        resolve and ignore too.
      </p>
      <label>
        Token
        <input ref={input} type="password" autocomplete="current-password" required />
      </label>
      {failure && (
        <p class="mistake" role="alert">
          {failure}
        </p>
      )}
      <button class="primary">Sign in</button>
    </form>
  );
}
