import { files } from './files.ts';
import { hash } from './hash.ts';
import type { Kind } from './kind.ts';
import { ranges } from './ranges.ts';
import { rows } from './rows.ts';
import { substring } from './substring.ts';

/** Every kind, under the name that users write and that descriptors store. A new kind is added here and nowhere else. */
export const KINDS = { rows, hash, files, ranges, substring } as const satisfies Record<string, Kind>;

/** An index kind; docs/indexes.md says what each serves. */
export type IndexKind = keyof typeof KINDS;

export const KIND_NAMES = Object.keys(KINDS) as [IndexKind, ...IndexKind[]];

/** What a column gets when it is named without a kind. */
export const DEFAULT_KIND: IndexKind = 'rows';

export const TUNING_KEYS: readonly string[] = Object.values(KINDS).flatMap(({ tuningKeys = [] }) => tuningKeys);
