// The parts of resident memory, and their history in a form that is safe to draw.
import type { MemoryPartName, MemoryParts, Report } from "../api/report";

/** In the order and the words of schema/fields/memory_parts.h. */
export const PARTS: [MemoryPartName, string][] = [
  ["java_heap", "Java heap"],
  ["metaspace", "metaspace"],
  ["code_cache", "code cache"],
  ["thread_stacks", "thread stacks"],
  ["direct_buffers", "direct buffers"],
  ["malloc", "malloc"],
  ["other", "other memory"],
  ["mapped_files", "mapped files"],
];

// A history covers a day at most.
const FURTHEST_FROM_MEDIAN = 7 * 86400;
const RANGES = { "5m": 300, "1h": 3600 };
const MOST_GROWTH = 2 / 3;

export interface Reading {
  /** In seconds since the epoch. */
  time: number;
  parts: MemoryParts;
  threads: number;
}

export function sizeOf(parts: MemoryParts, name: MemoryPartName): number {
  return Number(parts[name] ?? 0);
}

export function totalOf(parts: MemoryParts): number {
  return PARTS.reduce((sum, [name]) => sum + sizeOf(parts, name), 0);
}

export function largest<T>(items: T[], value: (item: T) => number): number {
  return items.reduce((most, item) => Math.max(most, value(item)), 0);
}

/** Oldest first, one for each time, and without those whose time cannot be right. */
export function readingsOf(report: Report): Reading[] {
  const sorted = (report.memory?.history ?? [])
    .map(({ time_us, parts = {}, threads = 0 }) => ({
      time: Number(time_us ?? 0) / 1e6,
      parts,
      threads,
    }))
    .filter(({ time }) => time > 0)
    .sort((a, b) => a.time - b.time);
  const median = sorted[(sorted.length - 1) >> 1]?.time ?? 0;
  return sorted.filter(
    ({ time }, index) =>
      Math.abs(time - median) <= FURTHEST_FROM_MEDIAN && time !== sorted[index + 1]?.time,
  );
}

export interface Range {
  name: string;
  readings: Reading[];
}

/** The last stretches of a history that can be drawn, shortest first, and then all of it. */
export function rangesOf(all: Reading[]): Range[] {
  const end = all.at(-1)?.time ?? 0;
  return Object.entries(RANGES)
    .map(([name, seconds]) => ({ name, readings: all.filter(({ time }) => time >= end - seconds) }))
    .filter(({ readings }) => readings.length > 1 && readings.length < all.length)
    .concat({ name: "all", readings: all });
}

/** The shortest that holds most of the growth: in a day's chart, the last minutes are a sliver. */
export function tellingRange(ranges: Range[]): Range | undefined {
  const growth = ({ readings }: Range) =>
    totalOf(readings.at(-1)?.parts ?? {}) - totalOf(readings[0]?.parts ?? {});
  const most = largest(ranges, growth);
  return ranges.find((range) => most > 0 && growth(range) >= most * MOST_GROWTH) ?? ranges.at(-1);
}
