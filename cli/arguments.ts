import { addAbortSignal } from 'node:stream';
import { text } from 'node:stream/consumers';
import { Argument, InvalidArgumentError } from 'commander';
import { LakeskipError } from '../base/errors.ts';
import type { ReadLimit } from '../connector/options.ts';
import type { IndexKind } from '../indexes/kinds/index.ts';
import { KIND_NAMES } from '../indexes/kinds/index.ts';
import { isSymbol, nesting, tokenize } from '../sql/tokens.ts';

export const sourceArgument: Argument = new Argument(
  '<source>',
  'a glob in quotes, a folder, or a reader call such as "read_csv(\'logs/*.csv\')"',
);

export const sqlArgument: Argument = new Argument('<sql>', 'the SQL text, or - to read it from standard input');

export async function readSql(argument: string, signal: AbortSignal): Promise<string> {
  const sql = argument === '-' ? await text(addAbortSignal(signal, process.stdin)) : argument;
  if (sql.trim() === '') throw new LakeskipError('bad-input', 'the SQL text is empty');
  return sql;
}

const UNIT_MS: Readonly<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

function durationOf(argument: string): number | undefined {
  if (argument === '0') return 0;
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?)(ms|[smhd])$/.exec(argument) ?? [];
  const unitMs = UNIT_MS[unit];
  return unitMs && Math.round(Number(amount) * unitMs);
}

/** Milliseconds. */
export function parseDuration(argument: string): number {
  return durationOf(argument) ?? refuse('Give a number and a unit, such as 500ms, 30s, 5m, 1h or 7d.');
}

export function parseFreshness(argument: string): 'strict' | 'immutable' | { maxAgeMs: number } {
  if (argument === 'strict' || argument === 'immutable') return argument;
  return { maxAgeMs: durationOf(argument) ?? refuse('Give strict, immutable, or a duration such as 30s.') };
}

const UNIT_BYTES: Readonly<Record<string, number>> = {
  b: 1,
  kb: 1e3,
  mb: 1e6,
  gb: 1e9,
  kib: 2 ** 10,
  mib: 2 ** 20,
  gib: 2 ** 30,
};

/** Bytes. The units are those of DuckDB's `memory_limit`. A bare number is refused, because it may be meant as megabytes. */
export function parseSize(argument: string): number {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?) ?([kmg]i?b|b)$/.exec(argument.toLowerCase()) ?? [];
  const bytes = Math.round(Number(amount) * (UNIT_BYTES[unit] ?? 0));
  return bytes > 0 ? bytes : refuse('Give a positive number and a unit, such as 64MB, 512MiB or 2GB.');
}

/** A share of the data's size. A bare number above 1 is refused, because it may be meant as bytes or percent. */
export function parseShare(argument: string): number {
  const percent = argument.endsWith('%');
  const share = percent ? Number(argument.slice(0, -1)) / 100 : Number(argument);
  const valid = share > 0 && Number.isFinite(share) && (percent || share <= 1);
  return valid ? share : refuse('Give a share of the data, such as 10% or 0.1.');
}

/** A whole number is a count of files, and a percentage a share of them. */
export function parseReadLimit(argument: string, earlier: ReadLimit = {}): ReadLimit {
  if (/^\d+$/.test(argument)) return { ...earlier, files: Number(argument) };
  const percent = Number(/^(\d+(?:\.\d+)?)%$/.exec(argument)?.[1]);
  if (percent <= 100) return { ...earlier, share: percent / 100 };
  return refuse('Give a number of files such as 100, or a share up to 100% such as 5%.');
}

export function parseSetting(argument: string, earlier: Record<string, string> = {}): Record<string, string> {
  const equals = argument.indexOf('=');
  if (equals < 1) refuse('Give a name and a value, such as memory_limit=2GB.');
  return { ...earlier, [argument.slice(0, equals)]: argument.slice(equals + 1) };
}

export type ColumnEntry = string | { column: string; kind?: IndexKind; include?: string[] };

/** Reads `a,b:hash,"c,d",substr(e, 1, 2),f include (g, h)`. The library checks the names. */
export function parseColumns(argument: string, earlier: ColumnEntry[] = []): ColumnEntry[] {
  return [...earlier, ...splitAtCommas(argument).map(parseEntry)];
}

function parseEntry(entry: string): ColumnEntry {
  const tokens = tokenize(entry);
  const place = tokens.findLastIndex(
    ({ kind, value }, index) => kind === 'word' && value === 'include' && isSymbol(tokens[index + 1], '('),
  );
  const [word, bracket, last] = [tokens[place], tokens[place + 1], tokens.at(-1)];
  if (place < 1 || !word || !bracket || !last || !isSymbol(last, ')')) return parseKind(entry);
  const key = parseKind(entry.slice(0, word.start).trim());
  const list = entry.slice(bracket.end, last.start).trim();
  const include = list === '' ? [] : splitAtCommas(list);
  if (include.includes('')) refuse('It has an empty entry.');
  return { ...(typeof key === 'string' ? { column: key } : key), include };
}

function parseKind(entry: string): ColumnEntry {
  if (entry === '') refuse('It has an empty entry.');
  // One colon starts a kind, and two are a cast.
  const [, column, kind] = /^(.*[^:]):\s*(\w+)$/s.exec(entry) ?? [];
  if (!column) return entry;
  const known = KIND_NAMES.find((name) => name === kind);
  return { column: column.trim(), kind: known ?? refuse(`The kinds of index are ${KIND_NAMES.join(', ')}.`) };
}

/** Splits SQL text at each comma that is outside quotes, comments and brackets. */
function splitAtCommas(sql: string): string[] {
  const pieces: string[] = [];
  let depth = 0;
  let start = 0;
  for (const token of tokenize(sql)) {
    depth += nesting(token);
    if (depth > 0 || !isSymbol(token, ',')) continue;
    pieces.push(sql.slice(start, token.start));
    start = token.end;
  }
  return [...pieces, sql.slice(start)].map((piece) => piece.trim());
}

function refuse(advice: string): never {
  throw new InvalidArgumentError(advice);
}
