import { type Command, Option } from 'commander';
import type { QueryReport } from '../base/report.ts';
import type { LakeConnection } from '../connector/connection.ts';
import { reportPage, reportText } from '../display/index.ts';
import { failedToBind } from '../duckdb/failures.ts';
import { splitStatements } from '../sql/statements.ts';
import { print } from './output.ts';
import { type SessionOptions, sqlAction, sqlCommand } from './session.ts';

interface ExplainOptions extends SessionOptions {
  readonly html?: boolean;
}

export const explainCommand: Command = sqlCommand('explain', 'show which files a statement would skip, and why')
  .addOption(new Option('--html', 'print a self-contained web page').conflicts('json'))
  .action(
    sqlAction(async (sql, options: ExplainOptions, { connection }) =>
      print(options, await explainChecked(connection, sql), options.html ? reportPage : reportText),
    ),
  );

/** A mistyped column or path looks like a reason not to skip, so in that case DuckDB gets to say what is wrong. */
export async function explainChecked(connection: LakeConnection, sql: string): Promise<QueryReport> {
  const report = await connection.explain(sql);
  const isSuspect = report.scans.some((scan) => scan.reason || scan.clauses.some(({ reason }) => reason));
  if (!isSuspect || splitStatements(sql).length > 1) return report;
  await connection.prepare(sql).then(
    (prepared) => prepared.destroySync(),
    (error: unknown) => {
      if (failedToBind(error)) throw error;
    },
  );
  return report;
}
