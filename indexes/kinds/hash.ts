import { HASH_CODEC, hashBits, hashKeys, hashSql, mixSql, widthFor } from '../keys/hashing.ts';
import type { Kind } from './kind.ts';
import { rows } from './rows.ts';

const BYTES_PER_ROW = 4.5;

/** Every row by the hash of its value: equality and IN only, but as small for long keys as for short ones. */
export const hash: Kind = {
  entry: 'row',
  isOrdered: false,
  serves: ['equality'],
  refuses: ({ hashable }) => (hashable ? undefined : 'equal values of this type can be spelled differently'),
  keyCodec: () => HASH_CODEC,
  tuningKeys: ['bits', 'mixed'],
  fit: (tuning, { stored }) => (stored === 'BIGINT' ? { ...tuning, mixed: 1 } : tuning),
  scale: (tuning, lakeRows) => ({ ...tuning, ...widthFor(lakeRows) }),
  stage: (stored, tuning) => (tuning.mixed ? mixSql : hashSql)(stored, hashBits(tuning)),
  entries: rows.entries,
  probe(condition, codec, tuning) {
    const keys = hashKeys(condition.keys, codec, tuning);
    return keys && { keys };
  },
  spark: { stagesHashes: () => true, entries: rows.entries },
  estimateBytes: ({ lakeRows }) => BYTES_PER_ROW * lakeRows,
};
