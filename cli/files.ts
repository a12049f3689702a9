import type { Command } from 'commander';
import { LakeskipError } from '../base/errors.ts';
import type { Reason } from '../base/reasons.ts';
import { oneLine, reasonLine } from '../display/format.ts';
import { explainChecked } from './explain.ts';
import { print } from './output.ts';
import { sqlAction, sqlCommand } from './session.ts';
import { engineOption, printSparkFiles } from './spark.ts';

export const filesCommand: Command = sqlCommand('files', 'list the files that a statement has to read')
  .addOption(engineOption('the engine that is to read them'))
  .setOptionValue('needsFiles', true)
  .action(
    sqlAction(async (sql, options, { connection }) => {
      if (options.engine === 'spark') return printSparkFiles(sql, options, connection);
      const { scans, reason } = await explainChecked(connection, sql);
      // An empty list would tell a script that nothing matches, so a lake that was not listed is a failure.
      if (scans.length === 0) throw unknownCoverage('the statement', reason);
      const unlisted = scans.find(({ totalFiles }) => totalFiles === 0);
      if (unlisted) throw unknownCoverage(oneLine(unlisted.source, 200), unlisted.reason);
      const coverage = scans.map(({ source, totalFiles, files, copiedFiles = [] }) => ({
        source,
        totalFiles,
        files: [...files, ...copiedFiles],
      }));
      await print(options, coverage, () => [...new Set(coverage.flatMap(({ files }) => files))].join('\n'));
    }),
  );

function unknownCoverage(subject: string, reason: Reason | undefined): LakeskipError {
  return new LakeskipError('bad-input', `no list of files for ${subject}${reason ? `; ${reasonLine(reason)}` : ''}`);
}
