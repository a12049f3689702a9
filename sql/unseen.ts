import { foldName } from '../base/quote.ts';
import { type Reason, reason } from '../base/reasons.ts';
import type { Catalog } from './catalog.ts';
import { isWord, tokenize } from './tokens.ts';

// A statement in which no scan was found may still read files, and its report must not say otherwise.

/** A name that was not followed may be a view, or a file that is written without quotes or in an unknown format. */
export function whyUnseen(
  names: readonly string[],
  catalog: Catalog,
  cteNames: ReadonlySet<string>,
): Reason | undefined {
  const name = foldName(names.at(-1) ?? '');
  const namesakes = catalog.named(name);
  if (namesakes.some(({ kind }) => kind === 'view')) return reason('view-not-inlined', names.join('.'));
  const isKnown =
    namesakes.length > 0 || cteNames.has(name) || /^(information_schema|pg_catalog)$/i.test(names.at(-2) ?? '');
  return isKnown ? undefined : reason('unknown-reader', names.join('.'));
}

/** Whether a scalar macro, or one that it calls, has a subquery. */
export function mayHoldQuery(name: string, { functions }: Catalog): boolean {
  const macros = new Set(functions.macrosOf(name).filter(({ kind }) => kind === 'scalar'));
  for (const { body } of macros) {
    const tokens = tokenize(body);
    if (tokens.some((token) => isWord(token, 'select'))) return true;
    for (const { value } of tokens) for (const macro of functions.macrosOf(foldName(value))) macros.add(macro);
  }
  return false;
}
