import { type Kind, probeValues } from './kind.ts';

/** A column with fewer values than this narrows too little to be worth a row-level index. */
const MIN_DISTINCT = 20;
/** Alone, such an index skips few files, and few filters name several such columns. */
const GAIN_IN_CONJUNCTIONS = 0.05;

const entries = (staged: string): string => `SELECT v, r FROM ${staged}`;

/** Every row by its value. It serves any clause on the column, and intersects row by row. */
export const rows: Kind = {
  entry: 'row',
  isOrdered: true,
  keepsValues: true,
  mayInclude: true,
  serves: ['equality', 'order'],
  refuses: () => undefined,
  keyCodec: (codec) => codec,
  stage: (stored) => stored,
  entries,
  probe: probeValues,
  spark: { stagesHashes: () => false, entries },
  // It is the largest kind, so it is chosen last, for columns that help only together with others.
  discovery: {
    tier: 2,
    growsWithIds: () => true,
    bid: (_, { distinct }) =>
      distinct >= MIN_DISTINCT
        ? {
            gain: GAIN_IN_CONJUNCTIONS * (1 - 1 / distinct),
            why: (keeps) => `${keeps}, but few rows: it narrows conjunctions`,
          }
        : undefined,
  },
};
