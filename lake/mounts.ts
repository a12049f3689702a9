import fs from 'node:fs';

/** The numbers by which Linux's `statfs` names the file systems that this machine alone writes to. */
const LOCAL_TYPES: ReadonlySet<number> = new Set(
  Object.values({
    bcachefs: 0xca451a4e,
    btrfs: 0x9123683e,
    erofs: 0xe0f5e1e2,
    exfat: 0x2011bab0,
    ext: 0xef53,
    f2fs: 0xf2f52010,
    fat: 0x4d44,
    overlay: 0x794c7630,
    ramfs: 0x858458f6,
    squashfs: 0x73717368,
    tmpfs: 0x01021994,
    xfs: 0x58465342,
    zfs: 0x2fc12fc1,
  }),
);

/**
 * Tells the network and FUSE mounts, where `stat` may answer from a cache and a folder's times may stay as they are
 * when files come and go. An unknown file system counts as one, which only costs time.
 *
 * Make one for each survey, because the system gives a device's number to another mount once it is free.
 */
export class Mounts {
  readonly #byDevice = new Map<number, boolean>();

  cachesStats(path: string, { dev }: fs.Stats): boolean {
    const caches = this.#byDevice.get(dev) ?? !isLocal(path);
    this.#byDevice.set(dev, caches);
    return caches;
  }
}

function isLocal(path: string): boolean {
  // Windows gives no type, but the real path of a file on a share begins with its server.
  if (process.platform === 'win32') return !fs.realpathSync.native(path).startsWith('\\\\');
  const { type } = fs.statfsSync(path);
  // Other systems number their file systems as they load them, so only the root's is known to be local.
  return process.platform === 'linux' ? LOCAL_TYPES.has(type) : type === fs.statfsSync('/').type;
}
