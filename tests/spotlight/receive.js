// Sentry's own local receiver, on loopback. It prints its port, and then a line for each event: what
// it has parsed, and how it shows that. Its command is not used, since that reports to sentry.io.
import { serve } from "@hono/node-server";

const load = (path) => import(`./node_modules/@spotlightjs/spotlight/dist/server/${path}.js`);
const { default: routes } = await load("routes/stream/index");
const { getBuffer } = await load("utils/getBuffer");
const { formatErrorEnvelope } = await load("formatters/md/errors");

getBuffer().subscribe((container) => {
  const [, [[, event]]] = container.getParsedEnvelope().envelope;
  console.log(JSON.stringify({ event, shown: formatErrorEnvelope(container) }));
});
serve({ fetch: routes.fetch, hostname: "127.0.0.1", port: 0 }, ({ port }) => console.log(port));
