import { foldName } from '../base/quote.ts';
import { Refusal, unlessRefused } from '../base/reasons.ts';
import type { Call, Expr, Query } from './ast.ts';
import type { Catalog } from './catalog.ts';
import { contains, forEachPart, literal, op, opaque, rewrite } from './expr.ts';
import { CLOCK_WORD } from './generated.ts';
import { LIMITS } from './limits.ts';
import {
  argumentAt,
  calleeOf,
  decline,
  isCompared,
  type MacroContext,
  macrosNamed,
  parseExpression,
  requireSubstitutable,
  resolveMacro,
  substituteFor,
} from './macros.ts';
import type { Parsed } from './parser.ts';
import { isExpandable } from './table-macros.ts';
import { isSymbol } from './tokens.ts';
import { isExpr } from './walk.ts';

/** DuckDB finds its own functions under these qualifiers, and so does not take them for columns. */
const SYSTEM_NAME = /^(system|main|pg_catalog)$/;

/**
 * Writes scalar macros out in a tree, and turns `x.f()` into `f(x)`. This is only for the analysis: the statement still
 * calls them. A macro that cannot be written out stays a call, which no filter is moved past.
 */
export class ScalarExpander {
  /** The text of each macro that was written out. */
  readonly bodies = new Set<Parsed>();
  readonly #catalog: Catalog;
  readonly #context: MacroContext | undefined;
  #spared = new Set<Expr>();
  #budget: number = LIMITS.filterNodes;
  #calls = 0;
  #depth = 0;

  constructor(catalog: Catalog, context: MacroContext | undefined) {
    this.#catalog = catalog;
    this.#context = context;
  }

  async expand(parsed: Parsed, isRoot: boolean): Promise<Parsed> {
    const { tokens } = parsed;
    const isOfInterest = tokens.some(
      ({ kind, value }, index) =>
        (kind === 'word' || kind === 'name') &&
        isSymbol(tokens[index + 1], '(') &&
        (isSymbol(tokens[index - 1], '.') || this.#catalog.functions.macrosOf(foldName(value)).length > 0),
    );
    if (!isOfInterest) return parsed;
    this.#spared = isRoot ? onlyShown(parsed.query) : new Set();
    return { ...parsed, query: await this.#node(parsed.query, []) };
  }

  async #node<T>(node: T, above: readonly object[]): Promise<T> {
    if (typeof node !== 'object' || node === null) return node;
    if (Array.isArray(node)) {
      const items = [];
      for (const item of node) items.push(await this.#node(item, above));
      return items as T;
    }
    const callee = isExpr(node) ? calleeOf(node) : undefined;
    if (callee) return (await this.#call(node as unknown as Expr, callee, above)) as T;
    const copy: Record<string, unknown> = {};
    const within = [...above, node];
    for (const [name, child] of Object.entries(node)) copy[name] = await this.#node(child, within);
    return copy as T;
  }

  async #call(
    written: Expr,
    { call, qualifier }: { call: Call; qualifier: readonly string[] },
    above: readonly object[],
  ): Promise<Expr> {
    const parent = above.at(-1);
    const isTableFunction = parent !== undefined && 'kind' in parent && parent.kind === 'function';
    // The arguments of these are taken from the text, and written out with the query that they become part of.
    if (isTableFunction && isExpandable(written, this.#catalog)) return written;
    const own = { ...call, args: await this.#node(call.args, [...above, call]) };
    const kept = qualifier.length > 0 ? { ...written, args: [own] } : own;
    if (isTableFunction) return withoutMarks(kept);
    const method = this.#asMethod(own, qualifier);
    const names = method ? [call.name] : [...qualifier, call.name];
    const isWanted = !this.#spared.has(written) && macrosNamed(names, 'scalar', this.#catalog).length > 0;
    const body = isWanted ? await this.#body(names, method ?? own, above).catch(unlessRefused) : undefined;
    // The mark keeps `ORDER BY one()` from looking like a position, and `SELECT same(k)` from being named `k`.
    return body ? opaque('expansion', [body]) : (method ?? kept);
  }

  /** DuckDB takes a qualifier for a column if no schema of that name has the function. */
  #asMethod(call: Call, qualifier: readonly string[]): Call | undefined {
    const isKnown = /pure|macro/.test(this.#catalog.functions.classOf(call.name));
    if (qualifier.length === 0 || !isKnown || qualifier.some((name) => SYSTEM_NAME.test(foldName(name))))
      return undefined;
    if (macrosNamed([...qualifier, call.name], 'scalar', this.#catalog).length > 0) return undefined;
    const receiver: Expr = { kind: 'column', names: qualifier, offset: -1, args: [] };
    return { ...call, args: [receiver, ...call.args], ...(call.labels ? { labels: ['', ...call.labels] } : {}) };
  }

  async #body(names: readonly string[], call: Call, above: readonly object[]): Promise<Expr> {
    const context = this.#context;
    if (!context || this.#depth >= LIMITS.nesting || ++this.#calls > LIMITS.tableUses) throw new Refusal('too-large');
    const found = await resolveMacro(names, call, 'scalar', context);
    const { parsed, expr } = await parseExpression(found.macro.body, context);
    // A subquery or a lambda could capture a name in an argument.
    const mayCapture = (part: Expr): boolean =>
      part.kind === 'subquery' || part.kind === 'star' || (part.kind === 'opaque' && part.what === 'lambda');
    if (contains(expr, mayCapture) || [...found.args.keys()].some((name) => CLOCK_WORD.test(name))) decline(call.name);
    this.#depth++;
    const body = await this.#node(expr, []).finally(() => this.#depth--);
    requireSubstitutable(body, found, context, isCompared(above));
    const result = rewrite(body, (part) => {
      if (part.kind !== 'column') return undefined;
      const argument = argumentAt(part, found);
      if (!argument) return CLOCK_WORD.test(part.names.join('.')) ? part : decline(call.name);
      return part.names
        .slice(1)
        .reduce((parent, name) => op('dot', parent, literal('string', name)), substituteFor(argument));
    });
    // Macros that use an argument twice would otherwise grow without bound.
    if (contains(result, () => --this.#budget < 0)) throw new Refusal('too-large');
    this.bodies.add(parsed);
    return result;
  }
}

function withoutMarks(expr: Expr): Expr {
  return rewrite(expr, (part) =>
    part.kind === 'opaque' && part.what === 'expansion' && part.args[0] ? withoutMarks(part.args[0]) : undefined,
  );
}

/**
 * The parts of a statement's select list that can have no say in which files are read. A macro that is written out has
 * to be confirmed, which takes time, so those are left alone.
 */
function onlyShown(query: Query): Set<Expr> {
  const parts = new Set<Expr>();
  if (query.kind !== 'select' || query.picksRows || query.ctes.length > 0) return parts;
  const filtered = new Set<string>();
  if (query.where)
    forEachPart(query.where, (part) => part.kind === 'column' && filtered.add(foldName(part.names[0] ?? '')));
  const shown = query.items.filter(({ alias }) => !filtered.has(foldName(alias)));
  for (const { expr } of [...shown, ...query.orderBy]) forEachPart(expr, (part) => parts.add(part));
  return parts;
}
