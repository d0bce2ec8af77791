import "uplot/dist/uPlot.min.css";
import "./styles/base.css";
import "./styles/controls.css";
import "./styles/fleet.css";
import "./styles/lists.css";
import "./styles/memory.css";
import "./styles/report.css";
import { render } from "preact";
import { STALE } from "./api/client";
import { App } from "./app";
import { handleShortcut } from "./keyboard";
import { startTheme } from "./theme";

const REFRESH_MS = 15_000;

function refresh(): void {
  if (!document.hidden) dispatchEvent(new Event(STALE));
}

startTheme();
addEventListener("keydown", handleShortcut);
document.addEventListener("visibilitychange", refresh);
setInterval(refresh, REFRESH_MS);
render(<App />, document.body.appendChild(document.createElement("div")));
