import { type Kind, probeValues } from './kind.ts';

/** Every row by its value. It serves any clause on the column, and intersects row by row. */
export const rows: Kind = {
  entry: 'row',
  isOrdered: true,
  refuses: () => undefined,
  keyCodec: (codec) => codec,
  stage: (stored) => stored,
  entries: (staged) => `SELECT v, r FROM ${staged}`,
  probe: probeValues,
};
