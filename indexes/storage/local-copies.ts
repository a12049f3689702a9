import fs from 'node:fs';
import { basename } from 'node:path';
import type { Lru } from '../../base/lru.ts';
import type { Memory } from '../../base/memory.ts';
import { statEntry } from '../../lake/stores/local-store.ts';

interface LocalCopy {
  readonly path: string;
  /** The cache is one, and so is each running statement that names the copy. The file goes with the last. */
  users: number;
}

/** Finds the names that `scratchPath` gives. */
const SCRATCH_NAMES = /[0-9a-f-]{36}\.lsk-tmp/g;

/**
 * Temporary files that statements read. Those that hold remote index files are cached, and count as memory, which a
 * temporary folder often is.
 */
export class LocalCopies {
  readonly #byRemotePath: Lru<string, LocalCopy>;
  readonly #byName = new Map<string, LocalCopy>();

  constructor(memory: Memory) {
    this.#byRemotePath = memory.cache({ onEvict: (copy) => this.#release(copy) });
  }

  has(remotePath: string): boolean {
    return this.#byRemotePath.has(remotePath);
  }

  /** Nothing if there is no copy, or if something has cleaned the temporary folder. */
  pathOf(remotePath: string): string | undefined {
    const path = this.#byRemotePath.get(remotePath)?.path;
    return path && statEntry(path) ? path : undefined;
  }

  /** Takes over a temporary file, and returns the path to read. */
  add(remotePath: string, path: string, bytes: number): string {
    // Two lookups may have fetched it at once, and the other may be reading its copy now.
    const earlier = this.pathOf(remotePath);
    if (earlier) {
      fs.rmSync(path, { force: true });
      return earlier;
    }
    const copy = { path, users: 1 };
    this.#byName.set(basename(path), copy);
    this.#byRemotePath.set(remotePath, copy, bytes);
    return path;
  }

  /** Takes over a temporary file or folder that is not to be cached. The caller is its user until it calls the result. */
  addTemporary(path: string): () => void {
    const copy = { path, users: 1 };
    this.#byName.set(basename(path), copy);
    return () => this.#release(copy);
  }

  /** Keeps the copies that a statement names, even if they are evicted, until the returned function is called. */
  keepFor(sql: string): () => void {
    const names = this.#byName.size > 0 && sql.includes('.lsk-tmp') ? (sql.match(SCRATCH_NAMES) ?? []) : [];
    const kept = names.flatMap((name) => this.#byName.get(name) ?? []);
    for (const copy of kept) copy.users++;
    return () => {
      for (const copy of kept.splice(0)) this.#release(copy);
    };
  }

  clear(): void {
    this.#byRemotePath.clear();
  }

  #release(copy: LocalCopy): void {
    if (--copy.users > 0) return;
    this.#byName.delete(basename(copy.path));
    fs.rmSync(copy.path, { force: true, recursive: true });
  }
}
