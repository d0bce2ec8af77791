import "uplot/dist/uPlot.min.css";
import "./styles/base.css";
import "./styles/controls.css";
import "./styles/fleet.css";
import "./styles/handover.css";
import "./styles/lists.css";
import "./styles/memory.css";
import "./styles/report.css";
import { render } from "preact";
import { STALE, watchToken } from "./api/client";
import { App } from "./app";
import { handleShortcut } from "./keyboard";
import { startTheme } from "./theme";

const REFRESH_MS = 15_000;

function refresh(): void {
  if (!document.hidden) dispatchEvent(new Event(STALE));
}

// Its path is relative, and browsers fetch it anew after each move.
const icon = document.querySelector<HTMLLinkElement>("link[rel=icon]");
icon?.setAttribute("href", icon.href);

startTheme();
watchToken(() => location.reload());
addEventListener("keydown", handleShortcut);
document.addEventListener("visibilitychange", refresh);
setInterval(refresh, REFRESH_MS);
render(<App />, document.body.appendChild(document.createElement("div")));
