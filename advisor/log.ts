import { z } from 'zod';
import { LakeskipError, messageOf } from '../base/errors.ts';
import { splitStatements } from '../sql/statements.ts';
import type { Dialect } from './dialects.ts';

/** A statement in DuckDB's SQL, and how often the log has it. */
export interface LoggedQuery {
  readonly sql: string;
  readonly times: number;
}

export interface Log {
  readonly queries: LoggedQuery[];
  /** Statements that could not be translated, with the cause. */
  readonly skipped: string[];
}

const recorded = z.object({ sql: z.string() });

/** Reads recorded reports, one JSON object to a line, or statements separated by semicolons. */
export async function readLog(text: string, dialect: Dialect | undefined): Promise<Log> {
  const content = text.replace(/^\ufeff/, '').trim();
  const skipped: string[] = [];
  const statements = content.startsWith('{')
    ? recordedStatements(content, skipped)
    : splitStatements(content).filter(Boolean);
  const translate = dialect ? await translator(dialect) : (sql: string): string => sql;
  const times = new Map<string, number>();
  for (const statement of statements) {
    try {
      const sql = translate(statement.trim().replace(/;$/, ''));
      times.set(sql, (times.get(sql) ?? 0) + 1);
    } catch (error) {
      skipped.push(`${statement.trim().slice(0, 80)}: ${messageOf(error).slice(0, 120)}`);
    }
  }
  return { queries: [...times].map(([sql, count]) => ({ sql, times: count })), skipped };
}

function recordedStatements(content: string, skipped: string[]): string[] {
  return content.split(/\r?\n/).flatMap((line, index, lines) => {
    try {
      return line.trim() ? [recorded.parse(JSON.parse(line)).sql] : [];
    } catch (cause) {
      const message = `line ${index + 1} of the log is not a recorded report`;
      // A log that is still being written may end in half a report, and a writer that was killed leaves one.
      const isCutShort = index > 0 && line.startsWith(index === lines.length - 1 ? '{' : '{"sql":"');
      if (!isCutShort) throw new LakeskipError('bad-input', message, { cause });
      skipped.push(message);
      return [];
    }
  });
}

/** Spark's SQL is Hive's with additions, and the parser has no grammar of its own for it. */
const GRAMMARS: Readonly<Record<Dialect, string[]>> = {
  hive: ['Hive'],
  spark: ['Hive', 'Trino'],
  bigquery: ['BigQuery'],
  trino: ['Trino'],
};

/** node-sql-parser only translates logs. It misreads some precedences, so it never has a say in what is skipped. */
async function translator(dialect: Dialect): Promise<(sql: string) => string> {
  const module = await import('node-sql-parser').catch((cause: unknown) => {
    throw new LakeskipError(
      'missing-dependency',
      'reading another dialect needs a parser: npm install node-sql-parser',
      { cause },
    );
  });
  const parser = new (module.default ?? module).Parser();
  return (sql) => {
    let failure: unknown;
    for (const database of GRAMMARS[dialect]) {
      try {
        const tree = parser.astify(sql, { database });
        adapt(tree, dialect);
        return parser.sqlify(tree, { database: 'PostgresQL' });
      } catch (error) {
        failure ??= error;
      }
    }
    throw failure;
  };
}

/** Tables lose their project and database, and strings in double quotes get single ones. */
function adapt(value: unknown, dialect: Dialect): void {
  if (typeof value !== 'object' || value === null) return;
  const node = value as Record<string, unknown>;
  if (typeof node.table === 'string' && 'db' in node) {
    Object.assign(node, {
      table: node.table.split('.').at(-1),
      db: null,
      schema: null,
      catalog: null,
      surround: undefined,
    });
  }
  if (node.type === 'double_quote_string' && dialect !== 'trino') {
    Object.assign(node, { type: 'single_quote_string', value: String(node.value).replaceAll("'", "''") });
  }
  for (const child of Object.values(node)) adapt(child, dialect);
}
