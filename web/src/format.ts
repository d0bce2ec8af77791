import type { Int64 } from "./api/report";

const UNITS: [string, number][] = [
  ["y", 365 * 86400],
  ["d", 86400],
  ["h", 3600],
  ["min", 60],
];
const grouped = new Intl.NumberFormat("en");
const moment = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });
const minute = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export function count(value: Int64 | number): string {
  return grouped.format(Number(value));
}

export function plural(value: Int64 | number, noun: string): string {
  const suffix = noun.endsWith("sh") ? "es" : "s";
  return `${count(value)} ${noun}${Number(value) === 1 ? "" : suffix}`;
}

export function percent(share: number): string {
  return share > 0 && share < 0.01 ? "<1%" : `${Math.round(share * 100)}%`;
}

export function duration(seconds: number): string {
  const unit = UNITS.find(([, length]) => seconds >= length);
  return unit ? `${Math.floor(seconds / unit[1])} ${unit[0]}` : `${Number(seconds.toFixed(1))} s`;
}

export function ago(timeUs: Int64): string {
  const seconds = Date.now() / 1e3 - Number(timeUs) / 1e6;
  if (Math.abs(seconds) < 60) return "just now";
  return seconds > 0 ? `${duration(seconds)} ago` : `in ${duration(-seconds)}`;
}

export function dateAndTime(timeUs: Int64 | number): string {
  const date = new Date(Number(timeUs) / 1e3);
  return Number.isNaN(date.getTime()) ? "an invalid time" : moment.format(date);
}

export function dayAndMinute(timeUs: Int64): string {
  return minute.format(Number(timeUs) / 1e3);
}

export function bytes(value: Int64 | number | undefined): string | undefined {
  if (value === undefined) return undefined;
  const size = Number(value);
  if (size < 1024) return plural(size, "byte");
  const power = Math.floor(Math.log2(size) / 10);
  return `${(size / 1024 ** power).toFixed(1)} ${"KMGTPE".charAt(power - 1)}iB`;
}

/** Addresses do not fit a JavaScript number. */
export function hex(value: Int64 | bigint = 0n, digits = 0): string {
  return `0x${BigInt.asUintN(64, BigInt(value)).toString(16).padStart(digits, "0")}`;
}

export function fileName(path = ""): string {
  return path.slice(Math.max(path.lastIndexOf("/"), path.lastIndexOf("\\")) + 1);
}

/** "no unwind info" for NO_UNWIND_INFO. */
export function words(constant: string): string {
  return String(constant).toLowerCase().replaceAll("_", " ");
}

export function joined(parts: (string | false | undefined)[], separator = " · "): string {
  return parts.filter(Boolean).join(separator);
}
