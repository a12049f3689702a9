import type { Expr } from './ast.ts';
import { stringOf } from './expr.ts';

/** The syntax that RE2 and JavaScript read alike in names of printable ASCII. No group is repeated. */
const PLAIN_REGEX = /^(?:(?:[\w ,:.-]|\\[dw._]|\[\^?(?:[a-z]-[a-z]|[A-Z]-[A-Z]|\d-\d|\w)+\])[*+?]?|[()|^$])*$/;
/** JavaScript backtracks, so more repetitions or groups than this could take it too long. */
const MAX_CHOICES = 4;

/** The regular expression of `COLUMNS('...')`, if it surely matches the names that it does in DuckDB. */
export function regexOf(pattern: string, flags = ''): RegExp | undefined {
  if (pattern.length > 1_000 || !PLAIN_REGEX.test(pattern)) return undefined;
  if (pattern.replace(/[^(*+?]/g, '').length > MAX_CHOICES) return undefined;
  try {
    return new RegExp(pattern, flags);
  } catch {
    // Its brackets do not pair up, which DuckDB will report.
    return undefined;
  }
}

/** The test on a name in `* LIKE 'a%'` or in `COLUMNS(c -> c LIKE 'a%')`. */
export function likeTest(like: Expr): ((name: string) => boolean) | undefined {
  const [, negation, ignoresCase] = (like.kind === 'call' && /^(!?)~~(\*?)$/.exec(like.name)) || [];
  const pattern = stringOf(like.args[1]);
  if (negation === undefined || pattern === undefined || !/^[\w %]*$/.test(pattern)) return undefined;
  const regex = regexOf(`^${pattern.replaceAll('_', '.').replaceAll('%', '.*')}$`, ignoresCase ? 'i' : '');
  return regex && ((name) => regex.test(name) === !negation);
}
