import type { JSX } from "preact";
import { useState } from "preact/hooks";

interface Changer {
  /** A handler that makes the change, unless one is under way. `name` is its button's. */
  run: (name: string, action: () => Promise<void>) => (event: Event) => void;
  /** The attributes of the button of that name. */
  button: (name: string, kind?: string) => JSX.ButtonHTMLAttributes<HTMLButtonElement>;
  /** Says why the last change failed. */
  outcome: JSX.Element | null;
}

/** The second half of a double click may land on what the first has put there. */
export function isSecondClick(event: Event): boolean {
  return event instanceof MouseEvent && event.detail > 1;
}

/** For buttons that change something on the server, one at a time. */
export function useChange(): Changer {
  const [pending, setPending] = useState("");
  const [failure, setFailure] = useState("");
  return {
    run: (name, action) => (event) => {
      event.preventDefault();
      if (pending || isSecondClick(event)) return;
      setPending(name);
      setFailure("");
      void action()
        .catch((error: Error) => setFailure(error.message))
        .finally(() => setPending(""));
    },
    button: (name, kind = "") => ({
      class: name === pending ? `${kind} pending` : kind,
      "aria-disabled": pending !== "",
      onClick: (event) => isSecondClick(event) && event.preventDefault(),
    }),
    outcome: failure ? (
      <p class="mistake" role="alert">
        {failure}
      </p>
    ) : null,
  };
}
