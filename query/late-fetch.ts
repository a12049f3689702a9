import { foldName } from '../base/quote.ts';
import { Refusal } from '../base/reasons.ts';
import { WILDCARD } from '../lake/paths/pattern.ts';
import type { Expr } from '../sql/ast.ts';
import type { Site } from '../sql/document.ts';
import { conjunctsOf, contains, fieldsOf } from '../sql/expr.ts';
import type { Analysis } from '../sql/pushdown.ts';
import type { OpenScan } from './open-scan.ts';

/**
 * Throws a `Refusal` if the limited rows of a Parquet scan are joined on a column that comes from the path.
 *
 * DuckDB fetches the other columns of such rows in a second scan, by `file_index`. If the join then drops files from that
 * scan, their numbers shift and rows are lost. So where `p` is a partition and `t` has one row with the last of them,
 * `FROM (FROM 'lake/**' ORDER BY id DESC LIMIT 9) JOIN t USING (p)` gives nothing, on both versions. It happens only if `t`
 * is taken for the smaller side, and a shorter list of files on either side can change that.
 */
export function requireSoundFetch(
  { uses, subqueries }: Analysis,
  opened: readonly OpenScan[],
  globsOf: (site: Site) => readonly string[] | undefined,
): void {
  for (const { id, site, blocked = [] } of uses.filter(({ isLimited }) => isLimited)) {
    const lake = opened.find((scan) => scan.site === site)?.lake;
    if (site?.reader.format !== 'parquet') continue;
    // The columns of a scan that was not opened are not known, so there is no telling what it is joined on.
    if (!lake && uses.length > 1 && mayHavePathColumns(site, globsOf(site))) throw new Refusal('limit-joined-on-path');
    if (!lake || lake.derived.size === 0) continue;
    const readsPath = (expr: Expr): boolean =>
      fieldsOf(expr).some(({ use, path }) => use === id && lake.derived.has(foldName(path[0] ?? '')));
    const isForeign = (part: Expr): boolean =>
      part.kind === 'field' ? part.use !== id : part.kind === 'subquery' || part.kind === 'opaque';
    const joinsOnPath = (condition: Expr): boolean => readsPath(condition) && contains(condition, isForeign);
    const isJoined =
      blocked.flatMap(conjunctsOf).some(joinsOnPath) ||
      [...subqueries.values()].some(
        ({ form, selected, conditions }) =>
          conditions.some(joinsOnPath) || (form === 'in' && selected?.some(readsPath)),
      );
    if (isJoined) throw new Refusal('limit-joined-on-path');
  }
}

/** A partition is a folder with `=` in its name, which a wildcard or a path that names a whole folder can hide. */
function mayHavePathColumns({ reader }: Site, globs: readonly string[] | undefined): boolean {
  const mayBePartitioned = (glob: string): boolean => {
    const folder = glob.replace(/[^/\\]*$/, '');
    return folder.includes('=') || WILDCARD.test(folder) || glob.includes('**') || !/\.parquet$/i.test(glob);
  };
  return 'filename' in reader.layout || (globs?.some(mayBePartitioned) ?? true);
}
