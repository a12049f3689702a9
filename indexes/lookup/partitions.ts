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
import type { IndexedLake } from './indexed-lake.ts';
import type { Pruner } from './pruner.ts';

/** DuckDB may read these as NULL or as text, depending on the type and its version, so both are tried. */
const DOUBTFUL = /^(null|__HIVE_DEFAULT_PARTITION__|)$/i;

/** The partition key that is all an atom reads, if there is one. */
export function partitionKeyOf(atom: Expr, { partitioning }: IndexedLake): string | undefined {
  const paths = fieldsOf(atom).map(({ path }) => path);
  const names = new Set(paths.map(([name = '']) => foldName(name)));
  return names.size === 1 && paths.every(({ length }) => length === 1)
    ? [...(partitioning?.keys.keys() ?? [])].find((key) => names.has(foldName(key)))
    : undefined;
}

/** Offers one plan for the clauses on each partition key. */
export const partitionPruner: Pruner = {
  async offer({ clauses }, { lake, context }) {
    const tests = clauses.map((clause, position) => ({ position, test: op('or', ...clause) }));
    const plans = [...groupBy(tests, ({ test }) => partitionKeyOf(test, lake))].map(async ([key, some]) => {
      const condition = op('and', ...some.map(({ test }) => test));
      const lookup = key === undefined ? undefined : await partitionLookup(condition, key, lake, context);
      return lookup ? [{ ...lookup, label: 'partitions', clauses: some.map(({ position }) => position) }] : [];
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
  const values = lake.partitioning?.keys.get(key) ?? new Map<string, number[]>();
  const spellings = [...values.keys()];
  const decoded = (field: Field): Expr => raw(`CAST(url_decode(spelling) AS ${field.type.sql})`);
  // The NULL stands for every doubtful spelling. Unless the key is text, their other reading is not known.
  const isText = fieldsOf(condition)[0]?.type.sql === 'VARCHAR';
  const doubtful = spellings.filter((value) => DOUBTFUL.test(value));
  const tried = [
    ...spellings.filter((value) => isText || !DOUBTFUL.test(value)),
    ...(doubtful.length > 0 ? [null] : []),
  ];
  const parameters: Bound[] = [{ value: listValue(tried), type: LIST(VARCHAR) }];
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
    if (!passing.has(value) && !(DOUBTFUL.test(value) && (passing.has(null) || !isText))) continue;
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
