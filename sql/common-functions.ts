import { foldName } from '../base/quote.ts';
import type { FunctionClass, Functions } from './catalog.ts';
import { formatOfFunction } from './reader.ts';
import { isSymbol, isWord, type Token, tokenize } from './tokens.ts';

// Listing DuckDB's functions takes longer than all the rest of a first lookup. Most statements call only a few
// well-known ones, whose classes are the same on every version. A test compares these with what DuckDB lists.

const PURE = `+ - * / // % || ~~ !~~ ~~* !~~* ^@ abs ceil concat contains date_part date_trunc day floor greatest hash least
  left length list_contains list_value lower md5 month prefix regexp_matches replace right round row starts_with strftime
  struct_extract struct_pack substr substring suffix to_days to_hours to_minutes to_months to_seconds to_years trim trunc
  upper year`;
const AGGREGATES = 'any_value arg_max arg_min avg count count_star first last list max median min string_agg sum';

export const COMMON_CLASSES: ReadonlyMap<string, FunctionClass> = new Map([
  ...PURE.split(/\s+/).map((name) => [name, 'pure'] as const),
  ...AGGREGATES.split(' ').map((name) => [name, 'other'] as const),
]);

export function isCommon(name: string): boolean {
  return COMMON_CLASSES.has(name) || formatOfFunction(name) !== undefined;
}

/** Stands for DuckDB's list in one statement that calls only common functions. It notes each name that it is asked about. */
export function commonFunctions(): Functions {
  const assumed = new Set<string>();
  return {
    classOf(name) {
      assumed.add(name);
      return COMMON_CLASSES.get(name) ?? 'other';
    },
    isKnown: isCommon,
    macrosOf: () => [],
    macroIds: new Set(),
    hasTemporaryMacros: false,
    macroText: '',
    assumed,
  };
}

/** Words that may stand before a bracket without calling a macro. */
const SYNTAX = new Set(
  `all and any as between by case cast coalesce decimal else except exists extract filter from having in intersect is join
   like materialized not on or over select then try_cast union using values varchar when where`.split(/\s+/),
);

/** Whether every call that a text spells is of a common function. This tells only what is worth a closer look. */
export function callsOnlyCommon(sql: string): boolean {
  const tokens = tokenize(sql);
  const isCall = ({ kind }: Token, index: number): boolean =>
    (kind === 'word' || kind === 'name') &&
    isSymbol(tokens[index + 1], '(') &&
    !isWord(tokens[index - 1], 'view', 'table', 'into');
  return tokens.filter(isCall).every(({ value }) => SYNTAX.has(value) || isCommon(foldName(value)));
}
