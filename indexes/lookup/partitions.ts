import { LIST, listValue, VARCHAR } from '@duckdb/node-api';
import { groupBy } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { foldName } from '../../base/quote.ts';
import type { Bound } from '../../duckdb/engine.ts';
import type { Expr, Field } from '../../sql/ast.ts';
import { fieldsOf, op, raw, rewrite } from '../../sql/expr.ts';
import { toSql } from '../../sql/print.ts';
import type { Lookup } from './combine.ts';
import type { LookupContext } from './context.ts';
import { isPathColumn, pathLookup } from './file-names.ts';
import type { IndexedLake } from './indexed-lake.ts';
import type { Pruner } from './pruner.ts';

/** DuckDB may read these as NULL or as text, depending on the type and its version, so both are tried. */
const DOUBTFUL = /^(null|__HIVE_DEFAULT_PARTITION__|)$/i;

export function isDoubtfulValue(spelling: string): boolean {
  return DOUBTFUL.test(spelling);
}

/** No key and no value in a path holds this. */
const SEPARATOR = '=';

/**
 * The partition key, or the column of paths, that is all an atom reads, if there is one. For `make_date(y, m, 1)` it
 * names both keys.
 */
export function partitionKeyOf(atom: Expr, lake: IndexedLake): string | undefined {
  const paths = fieldsOf(atom).map(({ path }) => path);
  const names = new Set(paths.map(([name = '']) => foldName(name)));
  const [only = ''] = names;
  if (names.size === 1 && isPathColumn(only, lake)) return only;
  const all = [...(lake.partitioning?.keys.keys() ?? [])];
  const keys = [...names].sort().map((name) => all.find((key) => foldName(key) === name));
  return keys.length > 0 && !keys.includes(undefined) && paths.every(({ length }) => length === 1)
    ? keys.join(SEPARATOR)
    : undefined;
}

/** The positions of the files with each combination of these keys' values, by those values joined as the keys are. */
function combinationsOf(
  keys: readonly string[],
  { partitioning }: IndexedLake,
): ReadonlyMap<string, readonly number[]> {
  const [first = new Map<string, number[]>(), ...others] = keys.map((key) => partitioning?.keys.get(key));
  if (others.length === 0) return first;
  const spellings: string[][] = [];
  for (const [value, positions] of [first, ...others].flatMap((values) => [...(values ?? [])]))
    for (const position of positions) spellings[position] = [...(spellings[position] ?? []), value];
  return groupBy(spellings.keys(), (position) => at(spellings, position).join(SEPARATOR));
}

export function labelOfKey(key: string, lake: IndexedLake): string {
  return isPathColumn(key, lake) ? 'file names' : 'partitions';
}

/** Offers one plan for the clauses on each partition key. */
export const partitionPruner: Pruner = {
  async offer({ clauses }, { lake, context }) {
    const tests = clauses.map((clause, position) => ({ position, test: op('or', ...clause) }));
    const plans = [...groupBy(tests, ({ test }) => partitionKeyOf(test, lake))].map(async ([key, some]) => {
      const condition = op('and', ...some.map(({ test }) => test));
      if (key === undefined) return [];
      const lookup = await partitionLookup(condition, key, lake, context);
      return lookup ? [{ ...lookup, label: labelOfKey(key, lake), clauses: some.map(({ position }) => position) }] : [];
    });
    return (await Promise.all(plans)).flat();
  },
};

/** Evaluates a condition on the values in the paths. That is cheap, so it is done at once and the estimate is exact. */
export async function partitionLookup(
  condition: Expr,
  key: string,
  lake: IndexedLake,
  context: LookupContext,
): Promise<Lookup | undefined> {
  if (isPathColumn(key, lake)) return pathLookup(condition, lake, context);
  const keys = key.split(SEPARATOR);
  const values = combinationsOf(keys, lake);
  const isDoubtful = (spelling: string): boolean => spelling.split(SEPARATOR).some(isDoubtfulValue);
  // A NULL stands for the other reading of every doubtful spelling. Only for one key of text are both readings known.
  const isText = keys.length === 1 && fieldsOf(condition)[0]?.type.sql === 'VARCHAR';
  const all = [...values.keys()];
  const spellings = isText && all.some(isDoubtful) ? [...all, null] : all.filter((value) => !isDoubtful(value));
  const decoded = ({ path, type }: Field): Expr => {
    const place = keys.findIndex((name) => foldName(name) === foldName(at(path, 0))) + 1;
    const value = keys.length === 1 ? 'spelling' : `split_part(spelling, '${SEPARATOR}', ${place})`;
    return raw(`CAST(url_decode(${value}) AS ${type.sql})`);
  };
  const parameters: Bound[] = [{ value: listValue(spellings), type: LIST(VARCHAR) }];
  const test = toSql(
    rewrite(condition, (part) => (part.kind === 'field' ? decoded(part) : undefined)),
    parameters,
  );
  const rows = await context.engine
    .rows(`SELECT spelling FROM (SELECT unnest($1) AS spelling) WHERE ${test}`, parameters, context.lease)
    .catch(() => undefined);
  // A lookup that fails rules nothing out, whatever the cause. If the clause is at fault, the statement will say so.
  if (!rows) return undefined;
  const passing = new Set(rows.map(([spelling]) => spelling));
  const files = lake.groups.map((): number[] => []);
  for (const [value, positions] of values) {
    if (!passing.has(value) && !(isDoubtful(value) && (passing.has(null) || !isText))) continue;
    for (const position of positions) at(files, at(lake.groupOf, position)).push(at(lake.fileOf, position));
  }
  return knownFiles(files);
}

/** A lookup whose result is already known: by group, the files that may match, or nothing for all of them. */
export function knownFiles(files: readonly (readonly number[] | undefined)[]): Lookup {
  return {
    cost: 0,
    selections: files.map((some) => some && { files: some.length }),
    run: async (bitmaps) => files.map((some) => (some ? { files: bitmaps.of(some) } : {})),
  };
}
