import type { Engine } from '../../duckdb/engine.ts';
import { type Sandbox, SandboxError } from '../../duckdb/sandbox.ts';
import { isRemote } from '../paths/identity.ts';
import { localStore } from './local-store.ts';
import { RemoteStore } from './remote-store.ts';
import { scratchParent, scratchPath } from './scratch.ts';
import type { Store } from './store.ts';

/** Picks the store for a path. Neither reaches a path that DuckDB may not. */
export class Stores {
  readonly #engine: Engine;
  readonly #local: Store;
  readonly #remote: Store;

  constructor(engine: Engine) {
    this.#engine = engine;
    this.#local = withinSandbox(localStore, engine.sandbox);
    this.#remote = new RemoteStore(engine);
  }

  of(path: string): Store {
    return isRemote(path) ? this.#remote : this.#local;
  }

  /** A new local path that DuckDB may read, for a copy of a remote file. */
  async scratchPath(): Promise<string> {
    return scratchPath(this.#engine.sandbox.isOn ? await this.#engine.borrow(scratchParent) : undefined);
  }
}

function withinSandbox(store: Store, sandbox: Sandbox): Store {
  const requireFile = async (path: string): Promise<void> => {
    if (!(await sandbox.allows(path))) throw new SandboxError(path);
  };
  return {
    ...store,
    async list(folder) {
      if (!(await sandbox.allowsFolder(folder))) throw new SandboxError(folder);
      return store.list(folder);
    },
    async read(path) {
      await requireFile(path);
      return store.read(path);
    },
    async write(path, ...rest) {
      await requireFile(path);
      return store.write(path, ...rest);
    },
    async remove(paths, root) {
      for (const path of paths) await requireFile(path);
      return store.remove(paths, root);
    },
  };
}
