import { DuckDBInstance } from '@duckdb/node-api';
import { Command, Option } from 'commander';
import type { QueryReport } from '../base/report.ts';
import type { ReadLimit } from '../connector/options.ts';
import type { LakeConnection, LakeInstance } from '../index.ts';
import { parseFreshness, parseSetting, parseSize, readSql, sourceArgument, sqlArgument } from './arguments.ts';
import { initialize } from './initialize.ts';
import { interruption } from './interruption.ts';
import { type EngineFlags, engineOf } from './spark.ts';

export interface SessionOptions extends EngineFlags {
  readonly json?: boolean;
  readonly allowUntestedDuckdb?: boolean;
  readonly indexDir?: string;
  readonly viewDir?: string;
  readonly memory?: number;
  readonly init?: string;
  /** Set by a command that tells which files hold the rows, so that no index stands for them. */
  readonly needsFiles?: boolean;
  readonly config?: Record<string, string>;
  readonly strategy?: 'balanced' | 'tightest' | 'off';
  readonly freshness?: ReturnType<typeof parseFreshness>;
  readonly readLimit?: ReadLimit;
}

export interface CommandSession {
  readonly db: LakeInstance;
  /** The init file has run on it. Ctrl-C interrupts it. */
  readonly connection: LakeConnection;
  readonly signal: AbortSignal;
  /** One for each statement that the command has executed so far. */
  readonly reports: readonly QueryReport[];
}

/** A command with the options that every command has. */
export function sessionCommand(name: string, description: string): Command {
  return new Command(name)
    .description(description)
    .optionsGroup('Shared options:')
    .option('--json', 'print the result as JSON')
    .option('--index-dir <dir>', 'keep indexes here instead of beside the data')
    .option('--view-dir <dir>', 'keep array views here')
    .option('--memory <size>', "limit lakeskip's caches, such as to 512MB (default: 48MiB)", parseSize)
    .option('--init <file>', 'run this SQL file first, for secrets, extensions, settings and views')
    .option('--config <name=value>', 'start DuckDB with this setting (repeatable)', parseSetting)
    .option('--allow-untested-duckdb', 'go ahead on a version of DuckDB that was not tested')
    .optionsGroup('Options:');
}

/** A command on one lake's indexes. */
export function sourceCommand(name: string, description: string): Command {
  const outputError = (text: string, write: (text: string) => void): void =>
    write(text.includes('too many arguments') ? `${text.trimEnd()} Put the glob in quotes.\n` : text);
  return sessionCommand(name, description).addArgument(sourceArgument).configureOutput({ outputError });
}

/** A command that plans a statement. */
export function sqlCommand(name: string, description: string): Command {
  const strategies = ['balanced', 'tightest', 'off'];
  return sessionCommand(name, description)
    .addArgument(sqlArgument)
    .addOption(new Option('--strategy <name>', 'how to choose lookups').choices(strategies).default('balanced'))
    .option('--freshness <level>', 'strict, immutable, or a maximum age such as 30s', parseFreshness, 'strict');
}

/** Starts DuckDB as the options say, for one piece of work. `subject` is the source or SQL that it is about. */
export async function withSession<T>(
  subject: string,
  options: SessionOptions,
  work: (session: CommandSession) => Promise<T>,
): Promise<T> {
  const { strategy, freshness, indexDir, viewDir, memory, allowUntestedDuckdb: allowUntestedDuckDB } = options;
  const { signal } = interruption;
  const reports: QueryReport[] = [];
  const onQuery = (report: QueryReport): void => void reports.push(report);
  // DuckDB starts on another thread while this one loads the library.
  const [instance, { wrap }] = await Promise.all([
    DuckDBInstance.create(':memory:', options.config),
    import('../index.ts'),
  ]);
  const db = wrap(instance, {
    ...(options.needsFiles && { fromIndex: false }),
    strategy,
    freshness,
    indexDir,
    viewDir,
    memory,
    allowUntestedDuckDB,
    readLimit: options.readLimit,
    viewEngine: engineOf(options),
    onQuery,
  });
  const connection = await db.connect();
  // DuckDB forgets an interrupt that comes between two statements, so it is repeated.
  const keepInterrupting = setInterval(() => signal.aborted && connection.interrupt(), 50);
  try {
    signal.throwIfAborted();
    await initialize(connection, options.init, [subject, indexDir, viewDir].join());
    reports.length = 0;
    signal.throwIfAborted();
    return await work({ db, connection, signal, reports });
  } finally {
    clearInterval(keepInterrupting);
    connection.closeSync();
    db.closeSync();
  }
}

/** The action of a `sqlCommand`. */
export function sqlAction<Options extends SessionOptions>(
  work: (sql: string, options: Options, session: CommandSession) => Promise<void>,
): (argument: string, options: Options) => Promise<void> {
  return async (argument, options) => {
    const sql = await readSql(argument, interruption.signal);
    await withSession(sql, options, (session) => work(sql, options, session));
  };
}
