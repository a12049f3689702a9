import type { FileEntry } from '../paths/identity.ts';

/** Who may read a local file: every user, the members of one group, or only its owner. */
export type Audience = 'everyone' | { readonly gid: number } | 'owner';

/** Where lakeskip keeps its own files. Paths use `/`. Every failure is a `LakeskipError` that names the path. */
export interface Store {
  readonly remote: boolean;
  /** The files in a folder, at any depth. A missing folder has none. */
  list(folder: string): Promise<FileEntry[]>;
  read(path: string): Promise<Uint8Array>;
  /** Readers see all of the bytes or no file. Missing folders are made. A local file is private by default. */
  write(path: string, bytes: Uint8Array, audience?: Audience): Promise<void>;
  /** Removes files, and the folders that this leaves empty below `root`. A missing file is no error. */
  remove(paths: readonly string[], root: string): Promise<void>;
}
