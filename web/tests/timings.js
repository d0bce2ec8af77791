// Prints, as JSON, each view's median milliseconds from a move to it until all of it is in the page.
// Usage: node timings.js ROUNDS URL...
import { argv } from "node:process";
import { launch } from "./browser.js";

/* global history, dispatchEvent, Event, MutationObserver, requestAnimationFrame */
async function timeMove(path) {
  const until = (done) =>
    new Promise((resolve) => {
      const watcher = new MutationObserver(() => done() && resolve(watcher.disconnect()));
      watcher.observe(document.body, { subtree: true, childList: true, attributes: true });
    });
  const move = (to) => {
    history.pushState(null, "", to);
    dispatchEvent(new Event("popstate"));
    return until(() => !document.querySelector("[aria-busy=true]:not([hidden])"));
  };
  await move("/reports/ffffffffffffffff");
  await new Promise(requestAnimationFrame);
  const start = performance.now();
  await move(path);
  if (document.querySelector("[role=alert]")) throw new Error(`${path} shows an error`);
  document.body.getBoundingClientRect();
  return performance.now() - start;
}

const rounds = Number(argv[2]);
const urls = argv.slice(3).map((url) => new URL(url));
const browser = await launch();
const pages = new Map();
for (const origin of new Set(urls.map((url) => url.origin))) {
  pages.set(origin, await browser.newPage());
  await pages.get(origin).goto(origin, { waitUntil: "networkidle" });
}
const samples = urls.map(() => []);
for (let round = 0; round < rounds; round++) {
  for (const [index, url] of urls.entries()) {
    samples[index].push(await pages.get(url.origin).evaluate(timeMove, url.pathname + url.search));
  }
}
await browser.close();
console.log(JSON.stringify(samples.map((times) => times.sort((a, b) => a - b)[rounds >> 1])));
