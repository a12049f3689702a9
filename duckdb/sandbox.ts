import { LakeskipError } from '../base/errors.ts';
import { pathList, quotePath } from '../base/quote.ts';
import { isForbiddenBySandbox } from './failures.ts';

/** A file that no sandbox allows, unless it allows every local file. It need not exist. */
const FORBIDDEN_PATH = '/.lakeskip-sandbox-probe';

/**
 * What DuckDB may reach under `enable_external_access = false` or `disabled_filesystems`. Node's `fs` knows nothing of
 * those, so lakeskip asks here before it touches a local path itself. DuckDB is the judge, because it resolves links
 * before it compares a path with `allowed_directories`, and because it does not show the value of `disabled_filesystems`.
 */
export class Sandbox {
  /** Called when a sandbox is first noticed, to stop work that began before it. */
  onStart: (() => void) | undefined;
  readonly #run: (sql: string) => Promise<unknown>;
  #isOn: boolean | undefined;

  constructor(run: (sql: string) => Promise<unknown>) {
    this.#run = run;
  }

  /** What the last `check` found. DuckDB never lifts a sandbox, so only `false` can be out of date. */
  get isOn(): boolean {
    return this.#isOn === true;
  }

  /** As `isOn`, but DuckDB is asked if it never has been. */
  async isActive(): Promise<boolean> {
    return this.#isOn ?? this.check();
  }

  /** Asks DuckDB whether there is a sandbox now. */
  async check(): Promise<boolean> {
    if (this.isOn) return true;
    const isOn = !(await this.#permits(`FROM glob(${quotePath(FORBIDDEN_PATH)})`));
    if (this.#isOn === false && isOn) this.onStart?.();
    this.#isOn ||= isOn;
    return this.isOn;
  }

  /** Whether DuckDB may reach a file, whether or not it exists. Without a sandbox this costs nothing. */
  async allows(path: string): Promise<boolean> {
    return !(await this.isActive()) || this.#permits(`FROM glob(${quotePath(path)})`);
  }

  allowsFolder(folder: string): Promise<boolean> {
    return this.allows(`${folder}/.lakeskip`);
  }

  /** Whether DuckDB may open all of these files. A link in an allowed folder may lead out of it. */
  async allowsFiles(paths: readonly string[]): Promise<boolean> {
    if (paths.length === 0 || !(await this.isActive())) return true;
    return this.#permits(`SELECT count(size) FROM read_blob(${pathList(paths)})`);
  }

  async #permits(sql: string): Promise<boolean> {
    try {
      await this.#run(sql);
      return true;
    } catch (error) {
      if (isForbiddenBySandbox(error)) return false;
      throw error;
    }
  }
}

/** The error for a path that lakeskip leaves alone, because DuckDB may not reach it. */
export class SandboxError extends LakeskipError {
  constructor(path: string) {
    super('storage', `DuckDB's sandbox does not allow ${path}; add its folder to allowed_directories`);
  }
}
