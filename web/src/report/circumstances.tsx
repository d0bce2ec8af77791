import type { JSX } from "preact";
import type { Report, Signal } from "../api/report";
import { Card, Facts } from "../components/parts";
import { bytes, count, dateAndTime, duration, hex, joined, plural } from "../format";
import { pointeeText } from "./access";
import { endingFacts } from "./endings";
import { stacksAge } from "./thread-words";

const SOURCES = { LIVE: undefined, CORE: "A core file", HS_ERR: "An imported hs_err log" };

function signalName(signal: Signal = {}): string {
  return joined([signal.name, signal.code_name]);
}

export function Circumstances({ report }: { report: Report }): JSX.Element {
  const { signal, process, host, jvm, memory } = report;
  const mapping = signal?.fault_mapping;
  const uptime = (Number(report.time_us) - Number(process?.start_time_us)) / 1e6;
  return (
    <Card title="Details">
      <Facts
        rows={[
          ["Signal", signalName(signal)],
          ["Address", signal?.fault_address && <code>{hex(signal.fault_address)}</code>],
          ["Mapping", mapping && joined([mapping.path ?? "anonymous memory", mapping.permissions])],
          ["Instruction", signal?.instruction && <code>{signal.instruction}</code>],
          [
            "Sent by",
            signal?.sender_pid !== undefined &&
              (signal.sender_pid === process?.pid
                ? "The process itself"
                : `pid ${signal.sender_pid}`),
          ],
          [
            "Then",
            report.later_signals?.map((each) => (
              <div>
                {signalName(each)} on thread {each.tid}
              </div>
            )),
          ],
          ["Exception", report.exception_type],
          ["Exit status", process?.exit_code],
          ["Time", report.time_us && dateAndTime(report.time_us)],
          ["Stacks", stacksAge(report) && `Taken ${stacksAge(report)}`],
          ...endingFacts(report),
          ["Ran for", uptime >= 0 && duration(uptime)],
          ["Service", report.service],
          ["Release", report.release],
          ["Host", joined([host?.name, process?.pid !== undefined && `pid ${process.pid}`])],
          ["Pod", host?.pod?.name],
          ["Namespace", host?.pod?.namespace],
          ["Node", host?.pod?.node],
          ["System", joined([host?.os, host?.kernel, host?.arch])],
          [
            "CPU",
            joined([host?.cpu, host?.cpu_count !== undefined && plural(host.cpu_count, "core")]),
          ],
          ["JVM", joined([jvm?.version, jvm?.collector])],
          ["Heap limit", bytes(jvm?.max_heap_bytes)],
          ["Heap dump", jvm?.heap_dump && <code class="path">{jvm.heap_dump}</code>],
          ["Recording", jvm?.flight_recording && <code class="path">{jvm.flight_recording}</code>],
          ["Resident", bytes(memory?.resident_bytes)],
          ["Cgroup use", bytes(memory?.cgroup_usage_bytes)],
          ["Cgroup peak", bytes(memory?.cgroup_peak_bytes)],
          ["Cgroup limit", bytes(memory?.cgroup_limit_bytes)],
          ["Host memory", bytes(memory?.host_total_bytes)],
          [
            "Crash loop",
            report.suppressed && `${count(report.suppressed)} more were counted but not kept`,
          ],
          ["Source", report.source && SOURCES[report.source]],
          ["Report", <code class="id">{report.id}</code>],
        ]}
      />
    </Card>
  );
}

export function Missing({ report }: { report: Report }): JSX.Element | null {
  if (!report.missing) return null;
  return (
    <Card title="Missing from this report">
      <ul class="inset missing">
        {report.missing.map((each) => (
          <li>
            {each.what}: <span class="faint">{each.why}</span>
          </li>
        ))}
      </ul>
    </Card>
  );
}

export function Registers({ report }: { report: Report }): JSX.Element | null {
  const registers = report.threads?.find((thread) => thread.crashed)?.registers;
  if (!registers) return null;
  return (
    <Card title="Registers">
      <dl class="registers inset">
        {registers.map((each) => (
          <div>
            <dt>{each.name}</dt>
            <dd>
              {hex(each.value, 16)}
              {each.points_into && (
                <span class="faint pointee">{pointeeText(each.points_into)}</span>
              )}
            </dd>
          </div>
        ))}
      </dl>
    </Card>
  );
}

export function Launch({ report }: { report: Report }): JSX.Element {
  const { process, jvm } = report;
  const lines = (values: string[] = []) =>
    values.length > 0 && <pre class="message">{values.join("\n")}</pre>;
  const variables = Object.entries(process?.environment ?? {}).map(
    ([name, value]) => `${name}=${value}`,
  );
  return (
    <Card
      title="How it was started"
      extra={<span class="faint">Secrets were masked on the host, as ***</span>}
    >
      <Facts
        rows={[
          ["Executable", process?.executable && <code>{process.executable}</code>],
          ["Started", process?.start_time_us && dateAndTime(process.start_time_us)],
          ["User id", process?.uid],
          ["Arguments", lines(process?.arguments)],
          ["JVM", joined([jvm?.name, jvm?.version], " ")],
          ["Command", jvm?.command && <code>{jvm.command}</code>],
          ["JVM options", lines(jvm?.options)],
          ["Environment", lines(variables.sort())],
        ]}
      />
    </Card>
  );
}
