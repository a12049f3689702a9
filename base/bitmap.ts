import fs from 'node:fs';
import path from 'node:path';
import { LakeskipError, messageOf } from './errors.ts';
import { requireInstalled } from './require.ts';

/** The part of a roaring bitmap that both builds share. Ids are below 2^32. */
export interface Bitmap {
  readonly size: number;
  has(id: number): boolean;
  minimum(): number;
  maximum(): number;
  addMany(ids: Uint32Array): unknown;
  andInPlace(other: Bitmap): unknown;
  orInPlace(other: Bitmap): unknown;
  clone(): Bitmap;
  toUint32Array(): Uint32Array;
  dispose?(): unknown;
}

interface Roaring {
  readonly RoaringBitmap32: new () => Bitmap;
  roaringLibraryInitialize?(): Promise<void>;
}

let loaded: Promise<Roaring> | undefined;

/** The native build where it loads, else WebAssembly. `LAKESKIP_ROARING=wasm` or `native` insists on one. */
async function load(): Promise<Roaring> {
  const wanted = process.env.LAKESKIP_ROARING;
  try {
    if (wanted !== 'wasm' && !('Deno' in globalThis)) return requireInstalled(addonPath() ?? 'roaring');
  } catch (error) {
    if (wanted === 'native') throw error;
  }
  // This build holds its WebAssembly as text, so it works inside a user's bundle. The default one reads a file.
  // @ts-expect-error: the package declares no types for this path.
  const wasm: Roaring = await import('roaring-wasm/browser');
  await wasm.roaringLibraryInitialize?.();
  return wasm;
}

function cannotLoad(cause: unknown): never {
  throw new LakeskipError('missing-dependency', `cannot load the bitmaps: ${messageOf(cause)}`, { cause });
}

/** The package's entry takes 40 ms to work out this path, and adds nothing that is used here. */
function addonPath(): string | undefined {
  const folder = path.join(path.dirname(requireInstalled.resolve('roaring')), 'native');
  const prefix = `roaring-node-v${process.versions.modules}-${process.platform}-${process.arch}-`;
  const [build, another] = fs.existsSync(folder)
    ? fs.readdirSync(folder).filter((name) => name.startsWith(prefix))
    : [];
  return build && !another ? path.join(folder, build, 'roaring.node') : undefined;
}

/** Makes bitmaps and frees them together: the WebAssembly build's memory is not collected. */
export class Bitmaps {
  readonly #roaring: Roaring;
  readonly #made: Bitmap[] = [];

  private constructor(roaring: Roaring) {
    this.#roaring = roaring;
  }

  /** No bitmap may outlive the work. */
  static async during<T>(work: (bitmaps: Bitmaps) => Promise<T>): Promise<T> {
    loaded ??= load().catch(cannotLoad);
    const bitmaps = new Bitmaps(await loaded);
    try {
      return await work(bitmaps);
    } finally {
      for (const bitmap of bitmaps.#made) bitmap.dispose?.();
    }
  }

  of(ids?: Uint32Array | readonly number[]): Bitmap {
    const bitmap = this.#keep(new this.#roaring.RoaringBitmap32());
    if (ids && ids.length > 0) bitmap.addMany(ids instanceof Uint32Array ? ids : Uint32Array.from(ids));
    return bitmap;
  }

  and(a: Bitmap, b: Bitmap): Bitmap {
    const [small, large] = a.size <= b.size ? [a, b] : [b, a];
    const result = this.#keep(small.clone());
    result.andInPlace(large);
    return result;
  }

  or(a: Bitmap, b: Bitmap): Bitmap {
    const result = this.#keep(a.clone());
    result.orInPlace(b);
    return result;
  }

  #keep(bitmap: Bitmap): Bitmap {
    this.#made.push(bitmap);
    return bitmap;
  }
}
