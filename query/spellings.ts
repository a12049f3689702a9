import { at } from '../base/errors.ts';
import type { OpenIndex } from '../indexes/lookup/open-indexes.ts';
import type { Column } from '../sql/ast.ts';
import type { Parser } from '../sql/parser.ts';
import { keySpelling, MAY_HAVE_KEY } from '../sql/paths.ts';
import { fingerprint } from '../sql/print.ts';
import { readColumn } from '../sql/written-column.ts';

/**
 * Lets an index on a key of JSON or of a map serve the key's other spellings. An index stores only the spelling that it
 * was given, so that is parsed again, which the parser remembers. A statement that does not name the column is spared this.
 */
export function withKeySpellings(
  indexes: readonly OpenIndex[],
  columns: readonly Column[],
  text: string,
  parser: Parser,
): Promise<OpenIndex[]> {
  const respell = async (index: OpenIndex): Promise<OpenIndex> => {
    const { subject, members } = index;
    if (subject.isField || !MAY_HAVE_KEY.test(subject.target)) return index;
    const lowered = text.toLowerCase();
    const { inputs } = at(members, 0).index;
    if (!inputs.every(({ path }) => lowered.includes(path.at(-1)?.toLowerCase() ?? ''))) return index;
    const expr = await readColumn(index.column, columns, parser);
    // The stored values are those of `target`, so the text counts only if it still means that.
    if (!expr || fingerprint(expr) !== subject.target) return index;
    return { ...index, subject: { ...subject, keySpelling: keySpelling(expr) } };
  };
  return Promise.all(indexes.map(respell));
}
