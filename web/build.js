// Bundles the dashboard into a C++ source file. Usage: node build.js OUTPUT.cc
import { readFileSync, writeFileSync } from "node:fs";
import { basename, extname } from "node:path";
import process from "node:process";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

const MAX_COMPRESSED_BYTES = 150_000;
const TYPES = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
};

const licences = ["preact", "uplot"].map((name) => readFileSync(`node_modules/${name}/LICENSE`));
const { outputFiles } = await build({
  entryPoints: ["src/main.tsx", "src/icon.svg"],
  entryNames: "[name]-[hash]",
  loader: { ".svg": "copy" },
  footer: { js: `/* Includes Preact and uPlot.\n\n${licences.join("\n")}*/` },
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  outdir: "assets",
  write: false,
});

const files = outputFiles.map((file) => ({
  path: `/assets/${basename(file.path)}`,
  bytes: file.contents,
}));
const page = readFileSync("src/index.html", "utf8").replace(
  /\{(\.\w+)\}/g,
  (_, extension) => `{root}${files.find((file) => file.path.endsWith(extension)).path.slice(1)}`,
);
files.unshift({ path: "/index.html", bytes: new TextEncoder().encode(page) });

const escaped = (byte) => `\\${byte.toString(8).padStart(3, "0")}`;
const literal = (bytes) => `{"${Array.from(bytes, escaped).join("")}", ${bytes.length}}`;
let compressed = 0;
const rows = files.map(({ path, bytes }) => {
  const gzipped = gzipSync(bytes, { level: 9 });
  compressed += gzipped.length;
  return `{"${path}", "${TYPES[extname(path)]}", ${literal(bytes)}, ${literal(gzipped)}}`;
});
if (compressed > MAX_COMPRESSED_BYTES) {
  throw new Error(
    `the dashboard takes ${compressed} bytes compressed, over ${MAX_COMPRESSED_BYTES}`,
  );
}

writeFileSync(
  process.argv[2],
  `// Written by web/build.js. ${compressed} bytes compressed.
#include "server/http/assets.h"

std::span<const epitaph::http::Asset> epitaph::http::dashboard_assets() {
  static constexpr Asset kAssets[] = {\n${rows.join(",\n")}};
  return kAssets;
}
`,
);
