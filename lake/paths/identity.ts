/** What tells one version of a file from another. Remote stores leave `changed` and `inode` at 0. */
export interface Identity {
  readonly size: number;
  /** Milliseconds since the epoch, as fine as the store gives them. */
  readonly modified: number;
  readonly changed: number;
  readonly inode: number;
}

export interface FileEntry extends Identity {
  readonly path: string;
  /** Set on a mount where the file must be opened to learn its identity. */
  readonly statIsCached?: true;
}

export function sameIdentity(a: Identity, b: Identity): boolean {
  return a.size === b.size && a.modified === b.modified && a.changed === b.changed && a.inode === b.inode;
}

/** An identity as one text. Array views store it, so its form must not change. */
export function stampOf({ size, modified, changed, inode }: Identity): string {
  return `${size}:${modified}:${changed}:${inode}`;
}

export function isRemote(path: string): boolean {
  return /^[a-z][a-z0-9+]+:\/\//i.test(path);
}
