import { fieldsOf, forEachPart } from '../sql/expr.ts';
import type { BoundQuery, FilteredScans } from './analyse.ts';
import type { Request } from './request.ts';

/** The analysis relies on what these do, and leaves no call of them in a clause or an order. */
const INTERPRETED = /^(row|cast_to_type|(arg_?)?(min|max)(_by|_null|_nulls_last)?)$/;

/**
 * What must still hold before a file is skipped. The checks run beside the lookups, and only if there are any, so a
 * statement that skips nothing does not pay for them.
 */
export class Checks {
  readonly #query: BoundQuery;
  readonly #request: Request;
  #session: Promise<boolean> | undefined;
  #sandbox: Promise<boolean> | undefined;
  #all: Promise<(boolean | undefined)[]> | undefined;

  constructor(query: BoundQuery, request: Request) {
    this.#query = query;
    this.#request = request;
  }

  /** Begins the checks that DuckDB's threads carry out. They take longest, so they may be begun ahead of the rest. */
  askDuckDB(): void {
    const { snapshot, statement, isSandboxed } = this.#query;
    const { session, runtime } = this.#request;
    // A check that fails, for whatever reason, has confirmed nothing. So here and in `start`, it counts as a change.
    this.#session ??= session.confirm(snapshot, statement.entries).catch(() => false);
    this.#sandbox ??= runtime.engine.sandbox.check().then(
      (isOn) => isOn === isSandboxed,
      () => false,
    );
  }

  start(filtered: FilteredScans): void {
    if (this.#all) return;
    this.askDuckDB();
    this.#session = this.#session?.then((holds) => holds && this.#macrosHold(filtered)).catch(() => false);
    this.#all = Promise.all([
      this.#session,
      this.#sandbox,
      ...filtered.opened.map(({ confirm }) => confirm?.() ?? true),
    ]);
  }

  /** To be awaited before anything else runs on the user's connection. */
  async sessionIsIdle(): Promise<void> {
    await this.#session;
  }

  async pass(filtered: FilteredScans): Promise<boolean> {
    this.start(filtered);
    return (await this.#all)?.every(Boolean) === true && this.#assumptionsHold();
  }

  /** Planning may have asked about more functions than the statement calls, such as those that it writes into it. */
  async #assumptionsHold(): Promise<boolean> {
    const { assumed } = this.#query.catalog.functions;
    const { session } = this.#request;
    if (!assumed || (await session.areBuiltIn([...assumed], this.#query.snapshot))) return true;
    // The next attempt has the whole list.
    await session.functions();
    return false;
  }

  /** A macro could have replaced any function that a filter, a join or an order calls. */
  async #macrosHold({ predicates, uses }: FilteredScans): Promise<boolean> {
    const { session } = this.#request;
    const names = new Set<string>();
    let readsList = false;
    const linked = predicates.flatMap(({ links }) => links.flatMap(({ conditions }) => conditions));
    const orders = uses.flatMap(({ rankings = [] }) =>
      rankings.flatMap((ranking) => [ranking, ...ranking.tieBreakers]),
    );
    for (const atom of [
      ...predicates.flatMap(({ clauses }) => clauses.flat()),
      ...linked,
      ...orders.map(({ expr }) => expr),
    ]) {
      forEachPart(atom, (part) => part.kind === 'call' && names.add(part.name));
      readsList ||= fieldsOf(atom).some(({ type }) => type.element);
    }
    const { statement, catalog } = this.#query;
    // A clause on a list no longer shows the `unnest` or the `list_filter` that it was found through. A name that is
    // not known may be a new macro that hides a window, below which a filter has been moved.
    for (const name of statement.calls)
      if (readsList || INTERPRETED.test(name) || !catalog.functions.isKnown(name)) names.add(name);
    if (names.size === 0 || session.streaming || !(await session.mayBeMacros([...names], this.#query.snapshot)))
      return true;
    return (await session.functions(true)).macroText === catalog.functions.macroText;
  }
}
