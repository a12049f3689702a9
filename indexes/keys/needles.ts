import type { Expr } from '../../sql/ast.ts';
import { integerOf, isOp, stringOf } from '../../sql/expr.ts';
import { regexNeedles } from './regex.ts';
import { ANY_TEXT, type Needles } from './text.ts';

/** The literal stretches of a LIKE pattern. An escape character ends one too, which can only widen the match. */
export function likePieces(atom: Expr): string[] | undefined {
  const [pattern, marker = ''] = atom.args.slice(1).map((arg) => stringOf(arg));
  const isLike = atom.kind === 'call' && /^(~~\*?|i?like_escape)$/.test(atom.name);
  if (!isLike || pattern === undefined || (atom.args.length === 3 && !/^[ -@[-`{-~]$/.test(marker))) return undefined;
  return (marker ? pattern.replaceAll(marker, '%') : pattern).split(/[%_\\]/);
}

/** What a text must contain for an atom to hold. `value` is the part of the atom that stands for the text. */
export function needlesOf(atom: Expr, value: Expr): Needles {
  const isValue = (expr: Expr | undefined): boolean =>
    expr === value || (expr?.kind === 'call' && expr.name === 'lower' && expr.args[0] === value);
  const [first, second, third] = atom.args;
  const text = stringOf(second);
  if (first?.kind === 'call' && first.name === 'regexp_extract' && isValue(first.args[0])) {
    // Without a match, `regexp_extract` gives the empty string.
    const needsMatch = isOp(atom, '=') ? Boolean(text) : isOp(atom, '<>') && text === '';
    const [, pattern, group, options] = first.args;
    const givesText = !group || integerOf(group) !== undefined;
    return needsMatch && givesText ? { all: [matchNeedles(pattern, options), { text: text ?? '' }] } : ANY_TEXT;
  }
  if (!isValue(first)) return ANY_TEXT;
  const name = atom.kind === 'call' ? atom.name : '';
  if (/^regexp_(matches|full_match)$/.test(name)) return matchNeedles(second, third);
  const takesText = isOp(atom, '=') || /^(contains|starts_with|prefix|\^@|ends_with|suffix)$/.test(name);
  const texts = takesText && text !== undefined ? [text] : (likePieces(atom) ?? []);
  return { all: texts.map((piece) => ({ text: piece })) };
}

function matchNeedles(pattern: Expr | undefined, options: Expr | undefined): Needles {
  const [source, letters] = [stringOf(pattern), options ? stringOf(options) : ''];
  return source === undefined || letters === undefined ? ANY_TEXT : regexNeedles(source, letters);
}
