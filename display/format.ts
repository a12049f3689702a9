import type { Reason } from '../base/reasons.ts';

/** Groups digits in the same way in every locale, so that output can be compared and searched. */
export function count(value: number): string {
  return String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ',');
}

export function plural(value: number, noun: string): string {
  return `${count(value)} ${noun}${Math.round(value) === 1 ? '' : 's'}`;
}

export function duration(ms: number): string {
  if (ms >= 10_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms >= 10 ? `${count(ms)} ms` : `${ms.toFixed(1)} ms`;
}

/** A long time, in the largest unit of which it has at least two. */
export function age(ms: number): string {
  const units = { day: 86_400_000, hour: 3_600_000, minute: 60_000 };
  const [unit, unitMs] = Object.entries(units).find(([, length]) => ms >= 2 * length) ?? ['second', 1000];
  return plural(Math.floor(Math.max(0, ms) / unitMs), unit);
}

export function size(bytes: number): string {
  const units = ['B', 'kB', 'MB', 'GB', 'TB', 'PB'];
  let scaled = bytes;
  let unit = 0;
  for (; scaled >= 999.95 && unit < units.length - 1; unit++) scaled /= 1000;
  return `${scaled.toFixed(unit === 0 ? 0 : 1)} ${units[unit]}`;
}

/** Never rounds to 0% or 100%, which would claim none or all. */
export function percent(part: number, whole: number): string {
  if (part === 0 || whole === 0) return '0%';
  if (part === whole) return '100%';
  const share = (100 * part) / whole;
  if (share < 0.1) return '<0.1%';
  return share > 99.9 && share < 100 ? '>99.9%' : `${share.toFixed(1)}%`;
}

/** Spells out control and direction characters, with which a value could drive a terminal or reorder a line. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (character) =>
    character === '\n' ? '\\n' : `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

export function shorten(text: string, limit: number): string {
  if (text.length <= limit) return text;
  return `${text.slice(0, limit - 1).replace(/[\ud800-\udbff]$/, '')}…`;
}

/** SQL or a message on one line of bounded length. */
export function oneLine(text: string, limit: number): string {
  const lines = text.split(/\r?\n/).map((line) => line.trim());
  return printable(shorten(lines.filter(Boolean).join(' '), limit));
}

export function reasonLine({ code, message, detail }: Reason): string {
  return `${code}${detail ? ` (${oneLine(detail, 300)})` : ''}: ${message}`;
}
