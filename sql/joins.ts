import { foldName } from '../base/quote.ts';
import type { Expr, Join } from './ast.ts';
import { op } from './expr.ts';
import { attach, blockFilters, type Relation } from './relation.ts';
import { findColumn, GAP, type Scope, UNKNOWN, UNKNOWN_SCOPE } from './scope.ts';

export interface From extends Relation {
  readonly scope: Scope;
}

/** Gives a join's conditions to the sides that they may narrow, and says what later filters can reach. */
export function joined(join: Join, left: From, right: From, resolve: (expr: Expr, scope: Scope) => Expr): From {
  const isKnown = !join.natural || ![...left.outputs, ...right.outputs].some(({ gap, name }) => gap || !name);
  const common = left.outputs.filter(({ name }) => right.outputs.some((output) => output.name === name));
  const names = join.natural ? (isKnown ? common.map(({ name }) => name) : []) : join.using.map(foldName);
  const pairs = names.map((name) => ({
    name,
    left: findColumn(left.scope, name) ?? UNKNOWN,
    right: findColumn(right.scope, name) ?? UNKNOWN,
  }));
  const shared = new Map(
    pairs.map((pair) => [
      pair.name,
      join.type === 'right' ? pair.right : /full|other/.test(join.type) ? UNKNOWN : pair.left,
    ]),
  );
  const using =
    isKnown && left.scope.using && right.scope.using
      ? new Map([...left.scope.using, ...right.scope.using, ...shared])
      : undefined;
  const scope = { tables: [...left.scope.tables, ...right.scope.tables], using };

  const conditions = pairs.map((pair) => op('=', pair.left, pair.right));
  if (join.on) conditions.push(resolve(join.on, scope));
  if (conditions.length > 0) {
    const condition = op('and', ...conditions);
    // A side's unmatched rows must not be in the result.
    if (/^(inner|right|semi)$/.test(join.type)) attach(left, condition);
    if (/^(inner|left|semi|anti)$/.test(join.type)) attach(right, condition);
  }
  if (join.type === 'semi' || join.type === 'anti') return { ...left, plain: undefined };

  const sides = [
    join.type === 'other' || join.sampled ? blockFilters(left) : padded(left, /right|full/.test(join.type)),
    /other|asof/.test(join.type) || join.sampled ? blockFilters(right) : padded(right, /left|full/.test(join.type)),
  ];
  const outputs = [
    ...left.outputs.map((output) => ({ ...output, expr: shared.get(output.name) ?? output.expr })),
    ...right.outputs.filter(({ name }) => !shared.has(name)),
  ];
  return {
    outputs: isKnown && (join.type !== 'other' || shared.size === 0) ? outputs : [GAP],
    reach: new Map(sides.flatMap(({ reach }) => [...reach])),
    blocked: sides.flatMap(({ blocked }) => blocked),
    // An unknown join may hide one side's names.
    scope: join.type === 'other' ? UNKNOWN_SCOPE : scope,
  };
}

function padded(relation: Relation, isPadded: boolean): Relation {
  return isPadded ? { ...relation, reach: new Map([...relation.reach.keys()].map((use) => [use, true])) } : relation;
}
