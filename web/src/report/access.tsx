import type { JSX } from "preact";
import type { Pointee, Report, Thread } from "../api/report";
import { fileName, hex, plural } from "../format";

const VERBS = { READ: "A read", WRITE: "A write", EXECUTE: "A jump" };

const PLACES: Record<string, string> = {
  JAVA_HEAP: "the Java heap",
  METASPACE: "the metaspace",
  CODE_CACHE: "the JVM's code cache",
  MALLOC: "the malloc heap",
  INACCESSIBLE: "reserved memory or a guard page",
};

export function pointeeText({ kind, path, offset, tid }: Pointee): string {
  if (kind === "MODULE") return `${fileName(path)}+${hex(offset)}`;
  if (kind === "FILE") return `${path} at byte ${offset ?? 0}`;
  if (kind === "STACK") return tid === undefined ? "a stack" : `the stack of thread ${tid}`;
  return PLACES[kind ?? ""] ?? "anonymous memory";
}

/** What the faulting instruction did, and with which registers. */
export function Access({ report, thread }: { report: Report; thread: Thread }): JSX.Element | null {
  const { access, instruction, code_name: code } = report.signal ?? {};
  if (!access) return null;
  const used = thread.registers?.filter(
    ({ name }) => name === access.base_register || name === access.index_register,
  );
  const place = access.pointee
    ? `, in ${pointeeText(access.pointee)}`
    : access.non_canonical
      ? ", where nothing can be mapped"
      : code === "SEGV_MAPERR" && ", where nothing is mapped";
  return (
    <div class="access">
      <div>
        {access.kind ? VERBS[access.kind] : "An access"}
        {access.size !== undefined && ` of ${plural(access.size, "byte")}`}
        {access.kind === "EXECUTE" ? " to " : " at "}
        <code>{hex(access.address)}</code>
        {place}
      </div>
      {instruction && (
        <div class="faint">
          <code>{instruction}</code>
          {used?.map((each) => (
            <>
              {" · "}
              <code>
                {each.name} = {hex(each.value)}
              </code>
              {each.points_into && `, in ${pointeeText(each.points_into)}`}
            </>
          ))}
        </div>
      )}
    </div>
  );
}
