import { type ChildProcess, spawn } from 'node:child_process';
import fs from 'node:fs';
import net from 'node:net';
import os from 'node:os';
import path from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { LakeskipError, messageOf } from '../base/errors.ts';
import { isRemote } from '../lake/paths/identity.ts';
import { uniqueName } from '../lake/stores/sealed.ts';
import { sparkPath } from './dialect.ts';
import type { SparkOptions } from './options.ts';

type Strings = Readonly<Record<string, string>>;

/** The arguments of Spark's `spark.read.format(format).schema(schema).options(options).load(paths)`. */
export interface SparkRead {
  readonly format: 'parquet' | 'csv';
  readonly schema: string;
  readonly options: Strings;
  /** With a scheme, and with wildcards escaped. */
  readonly paths: readonly string[];
}

/** DuckDB work for one partition. `tables` and `result` are Parquet files on this machine. */
export interface JoinGroup {
  readonly tables: Strings;
  readonly setup: readonly string[];
  readonly query: string;
  readonly result: string;
}

/** The functions of job/main.py. */
interface Operations {
  configure(input: { settings: Strings }): null;
  read(input: SparkRead & { view: string; metadata?: boolean }): [uri: string, path: string][] | null;
  sql(input: { text: string }): (string | null)[][];
  write(input: { text: string; folder: string; options: Strings; by_position?: boolean }): {
    names: string[];
    files: string[];
  };
  digest(input: { paths: string[] }): [path: string, size: number, sha256: string][];
  move(input: { moves: [source: string, target: string][] }): null;
  remove(input: { folder: string }): null;
  join_groups(input: { groups: JoinGroup[] }): null;
}

const KEPT_OUTPUT = 64 * 1024;
const EXIT_WAIT_MS = 30_000;
const INSTALL =
  'Install Apache Spark 4 with Python (`pip install pyspark`, and Java 17 or later), then put spark-submit on the PATH or set SPARK_HOME';

/**
 * One run of job/main.py under the user's `spark-submit`. It starts at the first call, serves calls side by side,
 * and ends when its socket closes, so it cannot outlive this process.
 */
export class SparkApplication {
  /** For files that Spark writes. It is removed at the end. */
  readonly workFolder: string;
  readonly #options: SparkOptions;
  readonly #signal: AbortSignal | undefined;
  readonly #waiting = new Map<number, (reply: { value?: unknown; error?: string }) => void>();
  #run: { child: ChildProcess; connected: Promise<net.Socket>; ended: Promise<LakeskipError> } | undefined;
  #socket: net.Socket | undefined;
  #calls = 0;

  constructor(options: SparkOptions, signal?: AbortSignal) {
    const { workDir = os.tmpdir() } = options;
    const parent = isRemote(workDir) ? workDir.replace(/\/+$/, '') : path.resolve(workDir);
    this.workFolder = `${parent}/lakeskip-spark-${uniqueName()}`;
    this.#options = options;
    this.#signal = signal;
  }

  /** Lends an application, and stops it afterwards. */
  static async during<T>(
    options: SparkOptions,
    signal: AbortSignal | undefined,
    work: (spark: SparkApplication) => Promise<T>,
  ): Promise<T> {
    const spark = new SparkApplication(options, signal);
    try {
      return await work(spark);
    } finally {
      await spark.close();
    }
  }

  /** Settles only once Spark has stopped working on the call, so that the caller can clear up after it. */
  async call<Name extends keyof Operations>(
    operation: Name,
    input: Parameters<Operations[Name]>[0],
  ): Promise<ReturnType<Operations[Name]>> {
    this.#signal?.throwIfAborted();
    const { connected, ended } = this.#run ?? this.#start();
    const id = this.#calls++;
    const replied = new Promise<{ value?: unknown; error?: string }>((resolve) => this.#waiting.set(id, resolve));
    void connected.then((socket) => socket.write(`${JSON.stringify({ id, operation, input })}\n`));
    const reply = await Promise.race([replied, ended]);
    this.#waiting.delete(id);
    this.#signal?.throwIfAborted();
    if (reply instanceof LakeskipError) throw reply;
    if (reply.error === undefined) return reply.value as ReturnType<Operations[Name]>;
    throw new LakeskipError(codeOf(reply.error), `Spark failed: ${reply.error}`);
  }

  sql(text: string): Promise<(string | null)[][]> {
    return this.call('sql', { text });
  }

  async close(): Promise<void> {
    if (!this.#run) return;
    const { child, ended } = this.#run;
    if (this.#socket) this.#socket.end();
    else child.kill();
    const timer = setTimeout(() => child.kill('SIGKILL'), EXIT_WAIT_MS);
    await ended;
    clearTimeout(timer);
    if (!isRemote(this.workFolder)) await fs.promises.rm(this.workFolder, { recursive: true, force: true });
  }

  /**
   * Spark writes the lake's values there, under its own umask. A cluster's workers may run as other users, so in a
   * `workDir` that was given for them, only that folder's own rights can protect the files.
   */
  #makeWorkFolderPrivate(): void {
    const { workDir, master } = this.#options;
    if (isRemote(this.workFolder) || (workDir !== undefined && !master?.startsWith('local'))) return;
    try {
      fs.mkdirSync(path.dirname(this.workFolder), { recursive: true });
      fs.mkdirSync(this.workFolder, { mode: 0o700, recursive: true });
    } catch (cause) {
      throw new LakeskipError('storage', `cannot make Spark's work folder: ${messageOf(cause)}`, { cause });
    }
  }

  #start(): { connected: Promise<net.Socket>; ended: Promise<LakeskipError> } {
    this.#makeWorkFolderPrivate();
    const { SPARK_HOME } = process.env;
    const { submit = SPARK_HOME ? path.join(SPARK_HOME, 'bin/spark-submit') : 'spark-submit' } = this.#options;
    // Only this user can enter the folder, and so reach the socket.
    const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'lakeskip-'));
    const address = path.join(folder, 'spark');
    const server = net.createServer().listen(address);
    const connected = new Promise<net.Socket>((resolve) =>
      server.once('connection', (socket) => resolve(this.#listen(socket))),
    );
    const child = spawn(submit, [...submitArguments(this.#options), address, sparkPath(this.workFolder)], {
      stdio: ['ignore', 'pipe', 'pipe'],
      env: process.env,
    });
    let output = '';
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding('utf8').on('data', (text: string) => {
        output = (output + text).slice(-KEPT_OUTPUT);
      });
    }
    // A listener has nobody to throw to. The application's owner closes it again, and sees a failure that lasts.
    const abort = (): void => void this.close().catch(() => undefined);
    this.#signal?.addEventListener('abort', abort);
    const ended = new Promise<LakeskipError>((resolve) => {
      server.once('error', (cause) => {
        child.kill();
        resolve(new LakeskipError('storage', `cannot listen on ${address}: ${messageOf(cause)}`, { cause }));
      });
      child.on('error', (cause) =>
        resolve(
          new LakeskipError('missing-dependency', `cannot run ${submit}: ${messageOf(cause)}. ${INSTALL}`, { cause }),
        ),
      );
      child.once('exit', (code, signal) => {
        const message = `${submit} ended early (${signal ?? `exit code ${code}`}):\n${lastWords(output)}`;
        resolve(new LakeskipError(this.#socket ? 'storage' : 'missing-dependency', message));
      });
    }).finally(() => {
      this.#signal?.removeEventListener('abort', abort);
      for (const stream of [this.#socket, child.stdout, child.stderr]) stream?.destroy();
      server.close();
      fs.rmSync(folder, { recursive: true, force: true });
    });
    this.#run = { child, connected, ended };
    return this.#run;
  }

  #listen(socket: net.Socket): net.Socket {
    this.#socket = socket;
    // A broken socket means that the application is ending, and its exit tells why.
    socket.on('error', () => undefined);
    createInterface({ input: socket })
      .on('error', () => undefined)
      .on('line', (line) => {
        try {
          const reply = JSON.parse(line);
          this.#waiting.get(reply.id)?.(reply);
        } catch {
          // Whatever is wrong with the line, it is no reply. Closing the socket ends the application, which reports that.
          socket.destroy();
        }
      });
    return socket;
  }
}

function submitArguments({ master, conf = {}, args = [] }: SparkOptions): string[] {
  // The job is not compiled, so from dist/ it is two folders up.
  const [beside = '', above = ''] = ['job/main.py', '../../spark/job/main.py'].map((relative) =>
    fileURLToPath(new URL(relative, import.meta.url).href),
  );
  return [
    ...['--name', 'lakeskip', ...(master ? ['--master', master] : [])],
    ...Object.entries(conf).flatMap(([name, value]) => ['--conf', `${name}=${value}`]),
    ...[...args, '--deploy-mode', 'client', fs.existsSync(beside) ? beside : above],
  ];
}

function codeOf(error: string): LakeskipError['code'] {
  if (/SQLSTATE: (42|22)/.test(error) && !/FAILED_READ_FILE|PATH_NOT_FOUND/.test(error)) return 'bad-input';
  if (/pip install|ClassNotFoundException/.test(error)) return 'missing-dependency';
  return /FAILED_READ_FILE/.test(error) ? 'unreadable-data' : 'storage';
}

/** The end of Spark's output, without its routine log and stack frames. */
function lastWords(output: string): string {
  const lines = output.split('\n').filter((line) => /^\S/.test(line) && !/\b(INFO|DEBUG)\b/.test(line));
  return lines.slice(-6).join('\n');
}
