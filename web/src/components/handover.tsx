// A group's owner, ticket and notes.
import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { change } from "../api/connection";
import type { Group, Note } from "../api/methods";
import { Ago, Card } from "./parts";
import { isSecondClick, useChange } from "./use-change";

const AUTHOR_KEY = "epitaph.author";

function Outside({ url }: { url: string }) {
  if (!/^https?:\/\//i.test(url)) return <>{url}</>;
  return (
    <a href={url} target="_blank" rel="noreferrer">
      {url}
    </a>
  );
}

function withLinks(text: string): ComponentChildren {
  return text
    .split(/(https?:\/\/[^\s<>"]*[^\s<>".,;:!?)])/)
    .map((part, index) => (index % 2 ? <Outside url={part} /> : part));
}

function Field(props: { group: Group; name: "owner" | "ticket"; label: string; hint: string }) {
  const { group, name, label } = props;
  const [draft, setDraft] = useState<string | null>(null);
  const { run, button, outcome } = useChange();
  const value = group[name];
  if (draft === null) {
    return (
      <div class="field">
        <span class="faint">{label}</span>
        <span class="grow">{name === "ticket" ? <Outside url={value} /> : value}</span>
        <button
          class="quiet"
          aria-label={`Edit the ${name}`}
          onClick={(event) => !isSecondClick(event) && setDraft(value)}
        >
          {value ? "Edit" : "Add"}
        </button>
      </div>
    );
  }
  const save = async () => {
    await change("UpdateGroup", { id: group.id, [name]: draft });
    setDraft(null);
  };
  return (
    <form class="field" onSubmit={run("save", save)}>
      <input
        class="grow"
        ref={focus}
        aria-label={label}
        placeholder={props.hint}
        value={draft}
        onInput={(event) => setDraft(event.currentTarget.value)}
        onKeyDown={(event) => event.key === "Escape" && setDraft(null)}
      />
      <button {...button("save")}>Save</button>
      {outcome}
    </form>
  );
}

function focus(input: HTMLElement | null): void {
  input?.focus();
}

function NoteView({ group, note }: { group: Group; note: Note }) {
  const [doomed, setDoomed] = useState(false);
  const { run, button, outcome } = useChange();
  const remove = run("delete", () => change("DeleteNote", { id: group.id, note: note.id }));
  return (
    <li>
      <div class="field">
        <span class="faint grow">
          {note.author && <strong>{note.author} · </strong>}
          <Ago time={note.time_us} />
        </span>
        {doomed && (
          <button {...button("delete")} onClick={remove}>
            Delete for good
          </button>
        )}
        <button class="quiet" onClick={() => setDoomed(!doomed)}>
          {doomed ? "Keep" : "Delete"}
        </button>
        {outcome}
      </div>
      <p class="note">{withLinks(note.text)}</p>
    </li>
  );
}

function NoteForm({ group }: { group: Group }) {
  const [text, setText] = useState("");
  const [author, setAuthor] = useState(() => localStorage.getItem(AUTHOR_KEY) ?? "");
  const { run, button, outcome } = useChange();
  const add = run("add", async () => {
    localStorage.setItem(AUTHOR_KEY, author);
    await change("AddNote", { id: group.id, text, author });
    setText("");
  });
  return (
    <form class="field" onSubmit={add}>
      <textarea
        aria-label="Note"
        placeholder="A note for whoever comes next"
        rows={text ? 4 : 1}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
        onKeyDown={(event) =>
          event.key === "Enter" && (event.ctrlKey || event.metaKey) && add(event)
        }
      />
      {text && (
        <>
          <input
            class="grow"
            aria-label="Your name"
            placeholder="Your name"
            value={author}
            onInput={(event) => setAuthor(event.currentTarget.value)}
          />
          <button {...button("add", "primary")}>Add note</button>
        </>
      )}
      {outcome}
    </form>
  );
}

export function Handover({ group, notes }: { group: Group; notes: Note[] }): JSX.Element {
  return (
    <Card title="Handing over">
      <div class="handover">
        <Field group={group} name="owner" label="Owner" hint="A person or a team" />
        <Field group={group} name="ticket" label="Ticket" hint="https://…" />
        <ol aria-label="Notes">
          {notes.map((note) => (
            <NoteView key={note.id} group={group} note={note} />
          ))}
        </ol>
        <NoteForm group={group} />
      </div>
    </Card>
  );
}
