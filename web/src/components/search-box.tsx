import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useCall } from "../api/use-call";
import { MOVED, here, navigate, parameter } from "../location";
import { isSecondClick } from "./use-change";

const encoder = new TextEncoder();

/** The server counts bytes of UTF-8, and JavaScript counts UTF-16 units. */
function indexAt(text: string, byte: number): number {
  return new TextDecoder().decode(encoder.encode(text).subarray(0, byte)).length;
}

export function SearchBox({ onType }: { onType: (text: string) => void }): JSX.Element {
  const applied = parameter("q");
  const [draft, setDraft] = useState({ text: applied, cursor: applied.length });
  const [open, setOpen] = useState(false);
  const [chosen, setChosen] = useState(-1);
  const input = useRef<HTMLInputElement>(null);
  const { text, cursor } = draft;
  useLayoutEffect(() => onType(text), [text]);
  useLayoutEffect(() => {
    const showApplied = () => setDraft({ text: parameter("q"), cursor: parameter("q").length });
    addEventListener(MOVED, showApplied);
    return () => removeEventListener(MOVED, showApplied);
  }, []);
  const isApplied = text.trim() === applied.trim();
  useLayoutEffect(() => {
    if (input.current?.selectionStart !== cursor && open)
      input.current?.setSelectionRange(cursor, cursor);
  }, [draft]);

  const fields = { query: text, cursor: encoder.encode(text.slice(0, cursor)).length };
  const { data, loading } = useCall("CompleteQuery", open || text ? fields : null, false);
  const completions = open ? (data?.completions ?? []) : [];
  // A term that is still being typed is not a mistake yet.
  const mistake = !loading && completions.length === 0 ? data?.error : undefined;

  const replaced = (start: number, end: number, replacement: string) => {
    const head = text.slice(0, indexAt(text, start)) + replacement;
    return { text: head + text.slice(indexAt(text, end)), cursor: head.length };
  };
  const edit = (next: typeof draft) => {
    setDraft(next);
    setChosen(-1);
    setOpen(true);
  };
  const submit = (query: string) => {
    setOpen(false);
    navigate(here({ q: query.trim(), page: null }));
  };
  const complete = (index: number) => {
    const completion = completions[index]?.text;
    if (!data || loading || completion === undefined) return;
    const next = replaced(data.start, data.end, completion);
    if (completion.endsWith(":")) edit(next);
    else submit(next.text);
    setChosen(-1);
  };
  const onKey = (event: KeyboardEvent) => {
    if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      const places = completions.length + 1;
      setChosen(((chosen + 1 + (event.key === "ArrowDown" ? 1 : places - 1)) % places) - 1);
      setOpen(true);
    } else if ((event.key === "Enter" || event.key === "Tab") && open && chosen >= 0) {
      complete(chosen);
    } else if (event.key === "Enter") {
      submit(text);
    } else if (event.key === "Escape") {
      if (open) setOpen(false);
      else input.current?.blur();
    } else {
      return;
    }
    event.preventDefault();
  };

  return (
    <div class="search" role="search">
      <input
        ref={input}
        data-search
        role="combobox"
        aria-label="Search"
        aria-autocomplete="list"
        aria-controls="completions"
        aria-expanded={completions.length > 0}
        aria-activedescendant={chosen >= 0 ? `completion-${chosen}` : undefined}
        aria-invalid={mistake !== undefined}
        placeholder="Search, as in service:checkout signal:SIGSEGV frame:*rocksdb*"
        autocomplete="off"
        autocapitalize="off"
        spellcheck={false}
        value={text}
        onInput={({ currentTarget: box }) =>
          edit({ text: box.value, cursor: box.selectionStart ?? 0 })
        }
        onFocus={() => setOpen(text === "")}
        onBlur={() => setOpen(false)}
        onKeyDown={onKey}
      />
      {!isApplied ? (
        <button
          class="primary"
          title="What you see is not yet for this query"
          onClick={() => submit(text)}
        >
          Apply
        </button>
      ) : text ? (
        <button
          class="quiet"
          aria-label="Clear the search"
          onClick={(event) => !isSecondClick(event) && submit("")}
        >
          ×
        </button>
      ) : (
        <kbd aria-hidden="true">/</kbd>
      )}
      <ul
        id="completions"
        role="listbox"
        aria-busy={loading}
        hidden={completions.length === 0}
        onMouseDown={(event) => event.preventDefault()}
      >
        {completions.map((completion, index) => (
          <li
            id={`completion-${index}`}
            role="option"
            aria-selected={index === chosen}
            ref={(item) => {
              if (index === chosen) item?.scrollIntoView({ block: "nearest" });
            }}
            onClick={() => complete(index)}
          >
            <code>{completion.text}</code>
            <span class="faint">{completion.description}</span>
          </li>
        ))}
      </ul>
      {mistake && text && (
        <p class="mistake" role="alert">
          {mistake.message}{" "}
          {mistake.suggestion && (
            <button
              onClick={() => submit(replaced(mistake.start, mistake.end, mistake.suggestion).text)}
            >
              Use <code>{mistake.suggestion}</code>
            </button>
          )}
        </p>
      )}
    </div>
  );
}
