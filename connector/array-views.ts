import { resolve } from 'node:path';
import type { Engine } from '../duckdb/engine.ts';
import { isRemote } from '../lake/paths/identity.ts';
import { absolutePath } from '../lake/paths/system-paths.ts';
import type { Stores } from '../lake/stores/stores.ts';
import type { Executor } from '../views/refresh/executor.ts';
import { ViewNames } from '../views/store/names.ts';
import type { TranslateContext, Translation, Translator } from '../views/translator.ts';

const DEFAULT_DIR = '_lakeskip_views';
/** The words that start lakeskip's own syntax. A comment may stand between two of them. */
const OUR_WORDS =
  /\barray(\s+views?\b|\s*(\/\*|--))|\bsimilarity(\s+join\b|\s*(\/\*|--))|\b(refresh|drop|create)\s+array\b/i;

interface ViewsSetup {
  readonly engine: Engine;
  readonly stores: Stores;
  readonly viewDir?: string | undefined;
  /** Gives what runs the joins of a refresh. Without it, DuckDB runs them. */
  readonly loadExecutor?: (() => Promise<Executor>) | undefined;
}

/** Tells which statements may concern array views or similarity joins, and loads views/ for the first that does. */
export class ArrayViews {
  readonly #setup: ViewsSetup;
  readonly #names: ViewNames;
  #translator: Promise<Translator> | undefined;
  #mentions: { names: readonly string[]; pattern: RegExp } | undefined;

  constructor(setup: ViewsSetup) {
    const given = setup.viewDir ?? (process.env.LAKESKIP_VIEW_DIR || DEFAULT_DIR);
    // Resolving first keeps a leading `~` as the name of a folder.
    const dir = absolutePath(isRemote(given) ? given : resolve(given));
    this.#setup = setup;
    this.#names = new ViewNames(dir, setup.stores.of(dir));
  }

  /** False only for text that `translate` would leave alone. */
  concerns(sql: string): boolean {
    if (OUR_WORDS.test(sql)) return true;
    const names = this.#names.known();
    if (!names || names.length === 0) return !names;
    if (this.#mentions?.names !== names) {
      const escaped = names.map((name) => name.replaceAll('"', '""').replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
      this.#mentions = { names, pattern: new RegExp(`(?<!\\w)(?:${escaped.join('|')})(?!\\w)`, 'i') };
    }
    return this.#mentions.pattern.test(sql);
  }

  async translate(sql: string, context: TranslateContext): Promise<Translation> {
    this.#translator ??= this.#load();
    return (await this.#translator).translate(sql, context);
  }

  async #load(): Promise<Translator> {
    const { engine, loadExecutor } = this.#setup;
    const { Translator } = await import('../views/translator.ts');
    return new Translator(engine, this.#names, await loadExecutor?.());
  }
}
