import type { DuckDBResult } from '@duckdb/node-api';
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { QueryReport } from '../base/report.ts';
import type { LakeConnection } from '../connector/connection.ts';
import type { SparkOptions } from '../spark/options.ts';
import { isWord, tokenize } from '../sql/tokens.ts';
import { parseSetting } from './arguments.ts';
import { print } from './output.ts';

export interface EngineFlags {
  readonly engine?: 'duckdb' | 'spark';
  readonly sparkSubmit?: string;
  readonly sparkMaster?: string;
  readonly sparkConf?: Record<string, string>;
  readonly sparkWorkDir?: string;
  readonly sparkWorkers?: number;
}

export function engineOption(description: string): Option {
  return new Option('--engine <name>', description).choices(['duckdb', 'spark']);
}

/** Adds `--engine`, and the options that say how to reach Spark. Each of those implies it. */
export function withEngineOptions(command: Command): Command {
  const options = [
    new Option('--spark-submit <program>', 'instead of the one in SPARK_HOME or on the PATH'),
    new Option('--spark-master <url>', "instead of the master in Spark's configuration"),
    new Option('--spark-conf <name=value>', 'a Spark property (repeatable)').argParser(parseSetting),
    new Option('--spark-work-dir <dir>', 'a folder outside the lake that this machine and all workers can write'),
    new Option('--spark-workers <count>', "segments built at once, and groups of an array view's joins").argParser(
      parseCount,
    ),
  ];
  command.optionsGroup('Spark options:').addOption(engineOption('what does the heavy work'));
  for (const option of options) command.addOption(option.implies({ engine: 'spark' }));
  return command.optionsGroup('Options:');
}

function parseCount(argument: string): number {
  if (/^[1-9]\d*$/.test(argument)) return Number(argument);
  throw new InvalidArgumentError('Give a positive whole number.');
}

/** The library's `engine` option. */
export function engineOf(flags: EngineFlags): { spark: SparkOptions } | undefined {
  const {
    sparkSubmit: submit,
    sparkMaster: master,
    sparkConf: conf,
    sparkWorkDir: workDir,
    sparkWorkers: workers,
  } = flags;
  return flags.engine === 'spark' ? { spark: { submit, master, conf, workDir, workers } } : undefined;
}

export async function printSparkFiles(
  sql: string,
  flags: { json?: boolean },
  connection: LakeConnection,
): Promise<void> {
  const { sparkCoverage } = await import('../connector/spark.ts');
  const { report: _, ...coverage } = await sparkCoverage(connection, sql);
  await print(flags, coverage, ({ paths }) => paths.join('\n'));
}

/** Nothing if DuckDB is to run the statement. It runs those that change an array view, and hands Spark their joins. */
export async function querySpark(
  sql: string,
  flags: EngineFlags,
  { connection, signal }: { connection: LakeConnection; signal: AbortSignal },
): Promise<{ result: DuckDBResult; report: QueryReport } | undefined> {
  const engine = engineOf(flags);
  const [verb, ...rest] = tokenize(sql);
  const changesView =
    isWord(verb, 'refresh', 'create') &&
    isWord(
      rest.find((token) => !isWord(token, 'or', 'replace')),
      'array',
    );
  if (!engine || changesView) return undefined;
  const { runOnSpark, sparkCoverage } = await import('../connector/spark.ts');
  const coverage = await sparkCoverage(connection, sql);
  return { result: await runOnSpark(connection, coverage, { ...engine.spark, signal }), report: coverage.report };
}
