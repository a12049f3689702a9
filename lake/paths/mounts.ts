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

const FUSE = 0x65735546;

/** The FUSE file systems that keep no cache of their own past an `open`. rclone, for one, keeps it for minutes. */
const FUSE_WITHOUT_CACHE: ReadonlySet<string> = new Set(['fuse.sshfs', 'fuseblk', 'virtiofs']);

/**
 * How a file system shows that a file has changed.
 *
 * - `local`: `stat` shows it at once, and a folder's times move when files come and go.
 * - `revalidating`: `stat` may answer from a cache, but not once the file has been opened and read. An unknown file
 *   system counts as this kind.
 * - `opaque`: a reader may get new bytes while every call still gives the old size and times.
 */
export type MountKind = 'local' | 'revalidating' | 'opaque';

/** Make one for each survey, because the system gives a device's number to another mount once it is free. */
export class Mounts {
  readonly #byDevice = new Map<number, MountKind>();
  /** The first path that was found on an opaque mount. */
  opaquePath: string | undefined;

  kindOf(path: string, { dev }: fs.Stats): MountKind {
    const kind = this.#byDevice.get(dev) ?? kindAt(path, dev);
    this.#byDevice.set(dev, kind);
    if (kind === 'opaque') this.opaquePath ??= path;
    return kind;
  }
}

function kindAt(path: string, device: number): MountKind {
  // Windows gives no type, but the real path of a file on a share begins with its server.
  if (process.platform === 'win32') return fs.realpathSync.native(path).startsWith('\\\\') ? 'revalidating' : 'local';
  const { type } = fs.statfsSync(path);
  // Other systems number their file systems as they load them, so only the root's is known to be local.
  if (process.platform !== 'linux') return type === fs.statfsSync('/').type ? 'local' : 'revalidating';
  if (LOCAL_TYPES.has(type)) return 'local';
  return type !== FUSE || fuseRevalidates(device) ? 'revalidating' : 'opaque';
}

/** A read outdates the kernel's own cache through the access time, which a read-only mount does not keep. */
function fuseRevalidates(device: number): boolean {
  const majorAndMinor = `${(device >>> 8) & 0xfff}:${(device & 0xff) | ((device >>> 12) & 0xfff00)}`;
  const mounts = fs.readFileSync('/proc/self/mountinfo', 'utf8').split('\n');
  const line = mounts.find((mount) => mount.split(' ')[2] === majorAndMinor);
  const [type = '', , options = ''] = line?.split(' - ')[1]?.split(' ') ?? [];
  return FUSE_WITHOUT_CACHE.has(type) && options.startsWith('rw');
}
