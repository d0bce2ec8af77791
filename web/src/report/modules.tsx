import type { JSX } from "preact";
import type { Module, Report } from "../api/report";
import { Card, Gradual } from "../components/parts";
import { fileName, hex } from "../format";

const SYMBOLS = {
  DWARF: { label: "files and lines", style: "resolved" },
  SYMBOL_TABLE: { label: "function names", style: "new" },
  EXPORTS: { label: "exported names only", style: "warning" },
  NONE: { label: "no symbols", style: "regressed" },
};

function Row({ module }: { module: Module }) {
  const symbols = module.symbols && SYMBOLS[module.symbols];
  return (
    <div class="row module-row">
      <span class="subject">
        <strong class="clip">
          {fileName(module.path)} {module.deleted && <span class="badge warning">deleted</span>}
        </strong>
        <span class="clip faint" title={module.path}>
          {module.path}
        </span>
      </span>
      <span class="subject">
        <code class="clip">{module.build_id ?? <span class="faint">no build id</span>}</code>
        <code class="faint">{hex(module.start, 12)}</code>
      </span>
      <span class="number">
        {symbols && <span class={`badge ${symbols.style}`}>{symbols.label}</span>}
      </span>
    </div>
  );
}

export function Modules({ report }: { report: Report }): JSX.Element {
  const used = new Set(report.frames?.map((frame) => frame.module));
  const modules = report.modules ?? [];
  const parts: [string, Module[]][] = [
    ["On a stack", modules.filter((_, index) => used.has(index))],
    ["Loaded, but on no stack", modules.filter((_, index) => !used.has(index))],
  ];
  const hint = (
    <span class="faint">
      <code>crashctl symbols upload FILE</code> fills in names and lines
    </span>
  );
  return (
    <>
      {parts.map(
        ([title, part], index) =>
          part.length > 0 && (
            <Card title={title} extra={index === 0 && report.source !== "HS_ERR" && hint}>
              <Gradual items={part}>{(module) => <Row module={module} />}</Gradual>
            </Card>
          ),
      )}
    </>
  );
}
