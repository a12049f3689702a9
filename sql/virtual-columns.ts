import type { Expr } from './ast.ts';
import type { Site } from './document.ts';
import type { Relation } from './relation.ts';

/** A scan has the column `filename` even without that option, unless it has another column of that name. */
export function virtualColumns({ reader }: Site, { outputs }: Relation): Map<string, Expr> | undefined {
  const first = outputs[0]?.expr;
  const isTaken = (reader.layout.filename ?? 'false') !== 'false' || outputs.some(({ name }) => name === 'filename');
  if (isTaken || first?.kind !== 'field') return undefined;
  return new Map([['filename', { ...first, path: ['filename'], type: { sql: 'VARCHAR' } }]]);
}
