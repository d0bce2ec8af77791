// What the application itself put in a report, and its attachments.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { Annotation, Blob, Report } from "../api/report";
import { ActionButton, Card, Facts, Gradual, copyText } from "../components/parts";
import { bytes, dateAndTime, plural } from "../format";
import { link } from "../location";

const ROW_BYTES = 16;

function decode(blob: Blob): Uint8Array {
  const binary = atob(blob.data ?? "");
  const data = new Uint8Array(binary.length);
  for (let i = 0; i < data.length; i++) data[i] = binary.charCodeAt(i);
  return data;
}

function hexDump(data: Uint8Array): string {
  const digits = (value: number, width: number) => value.toString(16).padStart(width, "0");
  const rows = [];
  for (let offset = 0; offset < data.length; offset += ROW_BYTES) {
    const row = [...data.subarray(offset, offset + ROW_BYTES)];
    const letters = String.fromCharCode(
      ...row.map((byte) => (byte >= 32 && byte < 127 ? byte : 46)),
    );
    rows.push(
      `${digits(offset, 8)}  ${row
        .map((byte) => digits(byte, 2))
        .join(" ")
        .padEnd(3 * ROW_BYTES)} ${letters}`,
    );
  }
  return rows.join("\n");
}

/** Text that was truncated may have been cut in its last character. */
function readable(data: Uint8Array, truncated = false): string {
  if (data.some((byte) => byte < 7 || (byte > 13 && byte < 32 && byte !== 27)))
    return hexDump(data);
  try {
    return (
      new TextDecoder("utf-8", { fatal: true }).decode(data, { stream: truncated }) || hexDump(data)
    );
  } catch {
    return hexDump(data);
  }
}

function Truncated({ if: truncated }: { if?: boolean }) {
  return truncated ? <span class="badge warning">truncated</span> : null;
}

function BlobCard({ blob }: { blob: Blob }) {
  const data = useMemo(() => decode(blob), [blob]);
  const title = (
    <>
      Blob <code>{blob.name}</code> <span class="faint">{bytes(data.length)}</span>{" "}
      <Truncated if={blob.truncated} />
    </>
  );
  return (
    <Card title={title}>
      {blob.failure && <div class="gap">Its callback failed: {blob.failure}</div>}
      {data.length > 0 && (
        <pre class="inset blob" tabIndex={0}>
          {readable(data, blob.truncated)}
        </pre>
      )}
    </Card>
  );
}

export function Blobs({ report }: { report: Report }): JSX.Element {
  return (
    <>
      {report.blobs?.map((blob) => (
        <BlobCard blob={blob} />
      ))}
    </>
  );
}

export function Attachment({ attachment }: { attachment: Blob }): JSX.Element {
  const data = useMemo(() => decode(attachment), [attachment]);
  const text = new TextDecoder().decode(data);
  return (
    <Card
      title={
        <>
          {attachment.name} <span class="faint">{bytes(data.length)}</span>{" "}
          <Truncated if={attachment.truncated} />
        </>
      }
      extra={<ActionButton label="Copy" done="Copied" action={() => copyText(text)} />}
    >
      <pre class="inset" tabIndex={0}>
        {text}
      </pre>
    </Card>
  );
}

/** Those of the process and the crashed thread. The Threads tab has the others. */
export function Annotations({ report }: { report: Report }): JSX.Element | null {
  const annotated = report.threads?.filter((thread) => thread.annotations) ?? [];
  const crashed = annotated.find((thread) => thread.crashed);
  const others = annotated.length - Number(crashed !== undefined);
  const rows = (annotations: Annotation[] = [], tid?: number) =>
    annotations.map((each): [string, JSX.Element] => [
      each.key ?? "",
      <>
        {each.value} <Truncated if={each.truncated} />
        {tid !== undefined && <span class="badge">thread {tid}</span>}
      </>,
    ]);
  if (!report.annotations && annotated.length === 0) return null;
  return (
    <Card title="Annotations">
      <Facts rows={[...rows(report.annotations), ...rows(crashed?.annotations, crashed?.tid)]} />
      {others > 0 && (
        <p class="inset">
          <a href={link(`/reports/${report.id}`, { tab: "threads" })}>
            Search those of {plural(others, crashed ? "other thread" : "thread")}
          </a>
        </p>
      )}
    </Card>
  );
}

export function Breadcrumbs({ report }: { report: Report }): JSX.Element | null {
  if (!report.breadcrumbs) return null;
  const offset = (timeUs = "0") =>
    `${((Number(timeUs) - Number(report.time_us ?? 0)) / 1e6).toFixed(3)} s`;
  return (
    <Card title="Breadcrumbs" extra={<span class="faint">Newest first</span>}>
      <div class="timeline inset" role="list">
        <div role="listitem" class="last">
          <time>0 s</time>
          <strong>{report.kind === "SNAPSHOT" ? "The snapshot" : "The crash"}</strong>
        </div>
        <Gradual items={[...report.breadcrumbs].reverse()}>
          {(each) => (
            <div role="listitem">
              <time title={dateAndTime(each.time_us ?? 0)}>{offset(each.time_us)}</time>
              <span>
                {each.text} <Truncated if={each.truncated} />
              </span>
              {each.tid !== undefined && <span class="faint">thread {each.tid}</span>}
            </div>
          )}
        </Gradual>
      </div>
    </Card>
  );
}
