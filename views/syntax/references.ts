import { isSymbol, isWord, nesting, PIVOT_WORDS, type Token } from '../../sql/tokens.ts';
import { CLAUSE_WORDS } from './join.ts';
import { findCtes, isComma, isFrom, nameOf, type Phrase } from './phrase.ts';

export interface Reference {
  readonly index: number;
  readonly name: string;
  /** Whether a subquery that replaces the name must be given an alias. */
  readonly needs: 'alias' | 'nothing';
}

/** The functions whose arguments use the word FROM. */
const WORDY_CALLS = ['extract', 'substring', 'trim', 'overlay'];
const ENDS_FROM = [...CLAUSE_WORDS, 'select', 'set', 'returning', 'values'];
const NOT_ALIASES = [
  ...ENDS_FROM,
  ...'on using join inner left right full cross natural asof positional semi anti'.split(' '),
  ...'tablesample pivot unpivot fetch with to when'.split(' '),
];

/** Finds the unqualified table names that a statement reads, except the names of its own CTEs. */
export function findReferences(tokens: Phrase): Reference[] {
  const ctes = findCtes(tokens);
  const references: Reference[] = [];
  const frames = [{ inFrom: false, wordy: false }];
  let tableAt = -1;
  let wholeAt = -1;
  for (const [index, token] of tokens.entries()) {
    const frame = frames.at(-1) ?? { inFrom: false, wordy: false };
    const [before, after] = [tokens[index - 1], tokens[index + 1]];
    const name = nameOf(token);
    if (name && (index === tableAt || index === wholeAt) && !isSymbol(after, '.') && !isSymbol(after, '(')) {
      const shadowed = ctes.some(
        (cte) =>
          cte.name === name &&
          index < cte.scopeEnd &&
          index >= (isWord(tokens[cte.with + 1], 'recursive') ? cte.with : cte.end),
      );
      const needs = index === wholeAt || hasAlias(tokens, index) ? 'nothing' : 'alias';
      if (!shadowed) references.push({ index, name, needs });
    }
    if (nesting(token) > 0) {
      frames.push({ inFrom: index === tableAt, wordy: isWord(before, ...WORDY_CALLS) });
      if (index === tableAt) tableAt++;
    } else if (nesting(token) < 0) frames.pop();
    else if (isSymbol(before, '.')) continue;
    else if (isFrom(tokens, index)) {
      frame.inFrom = !frame.wordy && !isWord(before, 'delete');
      if (frame.inFrom) tableAt = index + 1;
    } else if (isWord(token, ...ENDS_FROM, 'with')) frame.inFrom &&= isWord(after, 'shape', 'ordinality', 'time');
    else if (isWord(token, 'join') || (frame.inFrom && isComma(token))) tableAt = index + 1;
    else if (index === tableAt && isSymbol(after, ':')) tableAt = index + 2;
    else if (startsWithTable(tokens, index, token)) wholeAt = index + 1;
  }
  return references;
}

function startsWithTable(tokens: Phrase, index: number, token: Token): boolean {
  if (index > 0 && !isSymbol(tokens[index - 1], '(')) return false;
  return (
    isWord(token, 'describe', 'summarize', ...PIVOT_WORDS) || (isWord(token, 'copy') && isWord(tokens[index + 2], 'to'))
  );
}

function hasAlias(tokens: Phrase, index: number): boolean {
  const after = tokens[index + 1];
  if (isSymbol(tokens[index - 1], ':')) return true;
  const joins = isWord(after, 'similarity') && isWord(tokens[index + 2], 'join');
  return nameOf(after) !== undefined && !joins && !isWord(after, ...NOT_ALIASES);
}
