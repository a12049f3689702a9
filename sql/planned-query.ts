import { Refusal } from '../base/reasons.ts';
import { type Edit, type EmbeddedQuery, embeddedQuery, type Span } from './statements.ts';
import { type Piece, queryOfWrite } from './writes.ts';

/** The SELECT by which a statement is planned. It reads all that the statement does, under the same conditions. */
export interface PlannedQuery {
  readonly text: string;
  /** As for an embedded query, or `changes` for a statement that changes a table's rows or a variable. */
  readonly target: EmbeddedQuery['target'] | 'changes';
  /** Whether DuckDB gives each `?` the same number here as in the statement. */
  readonly knowsParameters: boolean;
  /** The edit of the statement that matches an edit of `text`. */
  inStatement(edit: Edit): Edit;
}

/** Throws a `Refusal` if the statement runs no query now. */
export function plannedQuery(sql: string): PlannedQuery {
  const write = queryOfWrite(sql);
  if (write) return { ...write, ...assemble(sql, write.pieces), target: 'changes' };
  const { target, ...span } = embeddedQuery(sql);
  return { ...assemble(sql, [span]), target, knowsParameters: true };
}

function assemble(sql: string, pieces: readonly Piece[]): Pick<PlannedQuery, 'text' | 'inStatement'> {
  let text = '';
  const copied: (Span & { shift: number })[] = [];
  for (const piece of pieces) {
    const start = text.length;
    text += typeof piece === 'string' ? ` ${piece} ` : sql.slice(piece.start, piece.end);
    if (typeof piece !== 'string') copied.push({ start, end: text.length, shift: piece.start - start });
  }
  return {
    text,
    inStatement(edit: Edit): Edit {
      const piece = copied.find(({ start, end }) => start <= edit.start && edit.end <= end);
      if (!piece) throw new Refusal('unsupported-statement', 'it writes to a view or a file');
      return { ...edit, start: edit.start + piece.shift, end: edit.end + piece.shift };
    },
  };
}
