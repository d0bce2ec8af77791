import type { JSX } from "preact";
import { hasToken } from "../api/client";
import type { GetStatusResponse } from "../api/methods";
import { ActionButton, copyText } from "../components/parts";
import { useTitle } from "../location";

function Command({ title, text }: { title: string; text: string }) {
  return (
    <div>
      <h2>{title}</h2>
      <div class="command">
        <pre>{text}</pre>
        <ActionButton label="Copy" done="Copied" action={() => copyText(text)} />
      </div>
    </div>
  );
}

export function FirstReport({ status }: { status: GetStatusResponse }): JSX.Element {
  useTitle("No crashes yet");
  const address = status.listen_address.replace(/^(0\.0\.0\.0|\[::\])(?=:)/, location.hostname);
  const settings = `${hasToken() ? "EPITAPH_TOKEN=… " : ""}EPITAPH_SERVER=${address}`;
  return (
    <section class="card welcome">
      <h1>No crashes yet</h1>
      <p class="faint">This page changes as soon as the first report arrives.</p>
      <Command title="Send a test crash" text={`${settings} epitaph run sh -c 'kill -SEGV $$'`} />
      <Command title="Watch a service" text={`${settings} epitaph run java -jar app.jar`} />
      <Command
        title="Bring in past JVM crashes"
        text={`${settings} crashctl import hs_err_pid*.log`}
      />
    </section>
  );
}
