import { type Command, Option } from 'commander';
import { LakeskipError } from '../base/errors.ts';
import type { QueryReport } from '../base/report.ts';
import { reportText } from '../display/index.ts';
import { splitStatements } from '../sql/statements.ts';
import { parseReadLimit } from './arguments.ts';
import { FORMATS, type Format } from './formats.ts';
import { warn } from './output.ts';
import { type SessionOptions, sqlAction, sqlCommand } from './session.ts';
import { querySpark, withEngineOptions } from './spark.ts';

interface QueryOptions extends SessionOptions {
  readonly format?: Format;
  readonly escapeFormulas?: boolean;
  readonly report?: boolean;
  readonly record?: string;
}

export const queryCommand: Command = withEngineOptions(
  sqlCommand('query', 'run SQL, skipping files, and print the last result'),
)
  .addOption(
    new Option('-f, --format <name>', 'a table of the first rows (the default), or all rows')
      .choices(Object.keys(FORMATS))
      .conflicts('json'),
  )
  .option('--escape-formulas', "with --format csv, put ' before text that a spreadsheet would run, such as =1+1")
  .option('--read-limit <limit>', 'fail rather than read more files than this, such as 100 or 5%', parseReadLimit)
  .option('--report', 'also print what was skipped, on stderr')
  .option('--record <file>', "append each statement's report to this file as a line of JSON, for `advise`")
  .action(
    sqlAction(async (sql, options: QueryOptions, { connection, reports: ran, signal }) => {
      // Whatever can fail does so before the statement has had its effects.
      if (options.escapeFormulas && options.format !== 'csv')
        throw new LakeskipError('bad-input', '--escape-formulas needs --format csv');
      if (options.readLimit && options.engine === 'spark')
        throw new LakeskipError('bad-input', '--read-limit does not work with Spark');
      const writeResult = await FORMATS[options.json ? 'json' : (options.format ?? 'table')](options);
      const record =
        options.record === undefined ? undefined : await (await import('./record.ts')).openReportLog(options.record);
      try {
        const onSpark = await querySpark(sql, options, { connection, signal });
        const reports = onSpark ? [onSpark.report] : ran;
        // Not a stream, which cannot use join coverage. Only when given values does the driver answer a script
        // with its last result, rather than with the first that has rows.
        const result = onSpark?.result ?? (await connection.run(sql, splitStatements(sql).length > 1 ? [] : undefined));
        await record?.append(reports);
        for (const report of reports) {
          if (options.report) process.stderr.write(`${reportText(report)}\n`);
          else warnOfStaleViews(report);
        }
        await writeResult(result, signal);
      } finally {
        await record?.close();
      }
    }),
  );

/** A stale view is slower to read until someone refreshes it, and nothing else would tell them. */
function warnOfStaleViews({ views = [] }: QueryReport): void {
  for (const { stale, summary } of views) if (stale) warn(summary);
}
