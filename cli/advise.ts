import fs from 'node:fs';
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { Advice, LakeAdvice } from '../advisor/advise.ts';
import { DIALECTS, type Dialect } from '../advisor/dialects.ts';
import { LakeskipError } from '../base/errors.ts';
import { quoteName, quoteText } from '../base/quote.ts';
import { count, duration, oneLine, plural, size } from '../display/format.ts';
import { alignColumns } from '../display/text.ts';
import { causeOf } from '../duckdb/failures.ts';
import { readSql } from './arguments.ts';
import { interruption } from './interruption.ts';
import { print, warn } from './output.ts';
import { type SessionOptions, sessionCommand, withSession } from './session.ts';

interface AdviseOptions extends SessionOptions {
  readonly dialect?: Dialect;
  readonly table?: readonly (readonly [name: string, files: string])[];
}

function parseTable(text: string, earlier: AdviseOptions['table'] = []): AdviseOptions['table'] {
  const [, name, files] = /^([^=]+)=(.+)$/s.exec(text) ?? [];
  if (!name || !files) throw new InvalidArgumentError("Write it as name=glob, for example orders='lake/*.parquet'.");
  return [...earlier, [name.split('.').at(-1) ?? name, files]];
}

export const adviseCommand: Command = sessionCommand('advise', 'say which indexes a log of queries would gain from')
  .argument('<file>', 'reports recorded with `query --record`, or SQL statements; - reads standard input')
  .addOption(new Option('--dialect <name>', 'the SQL of the log, if not DuckDB').choices(DIALECTS))
  .option('--table <name=glob>', 'the files behind a table that the log names (repeatable)', parseTable)
  .action(async (file: string, options: AdviseOptions) => {
    const text = file === '-' ? await readSql(file, interruption.signal) : readFile(file);
    const { advise } = await import('../advisor/advise.ts');
    const { readLog } = await import('../advisor/log.ts');
    const log = await readLog(text, options.dialect);
    await withSession(text + options.table, options, async ({ connection }) => {
      for (const [name, files] of options.table ?? []) {
        await connection
          .run(`CREATE TEMP VIEW ${quoteName(name)} AS FROM ${quoteText(files)}`)
          .catch((cause: unknown) => {
            throw new LakeskipError('bad-input', `cannot read ${files} as the table ${name}: ${causeOf(cause)}`, {
              cause,
            });
          });
      }
      const advice = await advise(connection, log);
      for (const skipped of advice.skipped) warn(`left out: ${oneLine(skipped, 240)}`);
      if (advice.lakes.length === 0) throw new LakeskipError('bad-input', `no query in ${file} reads a lake`);
      await print(options, advice, adviceText);
    });
  });

function readFile(file: string): string {
  try {
    return fs.readFileSync(file, 'utf8');
  } catch (cause) {
    throw new LakeskipError('bad-input', `cannot read ${file}: ${causeOf(cause)}`, { cause });
  }
}

function adviceText({ lakes }: Advice): string {
  return `${lakes.map(lakeText).join('\n\n')}\n\nSizes and times are estimates, from a sample of the files and the planner's cost model.`;
}

function lakeText({ source, files, queries, nowMs, advisedMs, add, drop, noIndexHelps, compact }: LakeAdvice): string {
  const name = ({ column, kind, include }: LakeAdvice['drop'][number]): string =>
    oneLine(`${column}:${kind}${include ? ` include (${include.join(', ')})` : ''}`, include ? 240 : 60);
  const rows = [
    ...add.map((index) => [
      'add',
      name(index),
      size(index.bytes),
      duration(index.gainMs),
      count(index.breakEvenQueries),
    ]),
    ...drop.map((index) => ['drop', name(index), size(index.bytes), 'never used', '']),
  ];
  const lines = [
    `${plural(files, 'file')}, ${plural(queries, 'scan')}: ${duration(nowMs)} now${add.length > 0 ? `, ${duration(advisedMs)} as advised` : ''}`,
    ...(rows.length > 0 ? alignColumns([['', 'index', 'size', 'saves', 'queries to break even'], ...rows], 2) : []),
    noIndexHelps && 'No index helps: these queries match most of the files.',
    !noIndexHelps && rows.length === 0 && 'The indexes that are there serve these queries.',
    compact &&
      `Compact these files into about ${count(compact.toFiles)}: opening them takes most of the time, and ${duration(compact.gainMs)} would be saved.`,
  ];
  return [oneLine(source, 200), ...lines.flatMap((line) => (line ? [`  ${line}`] : []))].join('\n');
}
