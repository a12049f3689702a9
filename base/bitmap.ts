import fs from 'node:fs';
import { createRequire } from 'node:module';
import path from 'node:path';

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
  const require = createRequire(import.meta.url);
  const wanted = process.env.LAKESKIP_ROARING;
  try {
    if (wanted !== 'wasm' && !('Deno' in globalThis)) return require(addonPath(require) ?? 'roaring');
  } catch (error) {
    if (wanted === 'native') throw error;
  }
  const wasm: Roaring = require('roaring-wasm');
  await wasm.roaringLibraryInitialize?.();
  return wasm;
}

/** The package's entry takes 40 ms to work out this path, and adds nothing that is used here. */
function addonPath(require: NodeJS.Require): string | undefined {
  const folder = path.join(path.dirname(require.resolve('roaring')), 'native');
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
    loaded ??= load();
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
