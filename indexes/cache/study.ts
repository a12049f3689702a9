import { sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import type { Bound, Engine, Settings } from '../../duckdb/engine.ts';
import type { Expr } from '../../sql/ast.ts';
import type { Clause } from '../../sql/cnf.ts';
import { columnsOf } from '../../sql/data-type.ts';
import { fieldsOf } from '../../sql/expr.ts';
import { toSql } from '../../sql/print.ts';
import { typeAt } from '../lookup/assignment.ts';
import type { IndexedLake } from '../lookup/indexed-lake.ts';

const STEP_MS = 15;
/** A conjunction is kept only if it spares at least this share of the files that the indexes leave. */
const SPARED_SHARE = 0.5;
const FILES_BEFORE_VERDICT = 48;

export interface Question {
  readonly clauses: readonly Clause[];
  readonly lake: IndexedLake;
  /** The session's own settings. */
  readonly settings: Settings | undefined;
  /** The positions of the files that the indexes left. */
  readonly kept: readonly number[];
  /** Whether these clauses alone ruled out the other files, with no help from a clause on the path. */
  readonly explainsAll: boolean;
}

export interface Finding {
  /** The positions of the files that hold no match. */
  readonly empty: readonly number[];
  /** The milliseconds that it takes to scan those of them that the indexes leave. */
  readonly savings: number;
}

/** Finds out which files hold a match for a conjunction, by reading a few files at each step. */
export class Study {
  readonly #question: Question;
  /** By group. Where DuckDB casts a file's column, what matches can depend on how the filter is written. */
  readonly #isTypedAlike: readonly boolean[];
  readonly #positions: readonly number[];
  readonly #matching = new Set<number>();
  #done = 0;

  constructor(question: Question) {
    const { clauses, lake, kept } = question;
    const fields = clauses.flat().flatMap(fieldsOf);
    this.#question = question;
    this.#isTypedAlike = lake.groups.map(
      ({ segment }) =>
        segment?.schemas.every(({ columns }) =>
          fields.every(({ path, type }) => (typeAt(columnsOf(columns), path) as { sql?: string }).sql === type.sql),
        ) === true && lake.readsAlike(segment),
    );
    this.#positions = kept.filter((position) => this.#isEligible(position));
  }

  /** Gives up where a file has changed, or where too many files match for a lesson to pay. */
  async step(engine: Engine, signal: AbortSignal): Promise<Finding | 'unfinished' | 'given-up'> {
    const first = this.#positions[this.#done];
    if (first === undefined) return 'given-up';
    const next = this.#positions.slice(this.#done, this.#done + Math.ceil(STEP_MS / this.#costOf(first)));
    const found = await this.#filesWithMatch(next, engine, signal);
    if (!found) return 'given-up';
    for (const position of found) this.#matching.add(position);
    this.#done += next.length;
    const pays = this.#matching.size <= (1 - SPARED_SHARE) * this.#done;
    if (this.#done < this.#positions.length)
      return pays || this.#done < FILES_BEFORE_VERDICT ? 'unfinished' : 'given-up';
    return pays ? this.#finding() : 'given-up';
  }

  #finding(): Finding {
    const { lake, explainsAll } = this.#question;
    const known = explainsAll ? [...lake.listing.files.keys()] : this.#positions;
    return {
      empty: known.filter((position) => this.#isEligible(position) && !this.#matching.has(position)),
      savings: sum(this.#positions, (position) => (this.#matching.has(position) ? 0 : this.#costOf(position))),
    };
  }

  #isEligible(position: number): boolean {
    return at(this.#isTypedAlike, at(this.#question.lake.groupOf, position));
  }

  #costOf(position: number): number {
    const { groups, groupOf } = this.#question.lake;
    const { openCost, readCost } = at(groups, at(groupOf, position));
    return openCost + readCost;
  }

  #filesWithMatch(wanted: readonly number[], engine: Engine, signal: AbortSignal): Promise<number[] | undefined> {
    const { clauses, lake, settings } = this.#question;
    const parameters: Bound[] = [];
    const test = toSql(
      { kind: 'op', op: 'and', args: clauses.map((clause): Expr => ({ kind: 'op', op: 'or', args: clause })) },
      parameters,
    );
    return lake.read(wanted, 'own', async (scan, positions) => {
      const sql = `SELECT DISTINCT file_index FROM ${scan} WHERE ${test}`;
      const rows = await engine.rows(sql, parameters, { settings, signal });
      return rows.map(([index]) => at(positions, Number(index))).filter((position) => wanted.includes(position));
    });
  }
}
