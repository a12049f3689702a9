import { quoteText } from '../base/quote.ts';
import type { Codec } from '../indexes/keys/codec.ts';
import type { Tally } from '../indexes/lookup/tallies.ts';

/** Up to this many keys get a branch each. */
const FEW_KEYS = 8;
/** The rows in one of DuckDB's chunks. */
const CHUNK = 2_048;

/**
 * Queries that between them give each key, as the column `v`, as many times as it was counted. `items` is the
 * select list that decodes it. DuckDB counts a chunk of equal rows in one step, so the keys are repeated by whole
 * chunks as far as they go. That is some ten times quicker than `SELECT v, unnest(range(n))`.
 */
export function repeated(tally: Tally, { stored }: Codec, items: string): string[] {
  const keys = [...tally];
  if (keys.length <= FEW_KEYS && !keys.some(([key]) => key?.includes('\0'))) {
    const constant = (key: string | null): string => `CAST(${key === null ? 'NULL' : quoteText(key)} AS ${stored})`;
    return keys.map(([key, count]) => `${items} FROM system.main.repeat(${constant(key)}, ${count}) repeated(v)`);
  }
  // One text is parsed far sooner than thousands of constants.
  const column = (values: readonly unknown[], type: string): string =>
    `unnest(system.main.from_json_strict(${quoteText(JSON.stringify(values))}, '["${type}"]'))`;
  const times = (countOf: (count: number) => number): string => {
    const some = keys.filter(([, count]) => countOf(count) > 0);
    const [values, counts] = [some.map(([key]) => key), some.map(([, count]) => countOf(count))];
    const counted = `SELECT CAST(${column(values, 'VARCHAR')} AS ${stored}) AS v, ${column(counts, 'BIGINT')} AS n`;
    return `(${items}, unnest(system.main.range(n)) AS file_index FROM (${counted}))`;
  };
  const [chunks, rest] = [times((count) => Math.floor(count / CHUNK)), times((count) => count % CHUNK)];
  return [
    `SELECT chunks.* EXCLUDE (file_index) FROM ${chunks} chunks, system.main.repeat(true, ${CHUNK}) copies(file_row_number)`,
    `SELECT * EXCLUDE (file_index) FROM ${rest}`,
  ];
}
