import { quotePath } from '../../base/quote.ts';
import { Refusal } from '../../base/reasons.ts';
import type { Engine, Lease } from '../../duckdb/engine.ts';
import type { Blobs } from '../storage/blobs.ts';
import type { StoredIndex } from '../storage/format.ts';
import { keyCodecOf, type SegmentIndex } from './root.ts';

const BYTE_ORDER_MARK = 0xfeff;

const checked = new WeakSet<StoredIndex>();

/**
 * The writer of format 1 lost the U+FEFF at the start of a fence, so its fences do not bound keys that start with one.
 * A root does not show that. Such keys sort near the end, so this looks for them in the last parts, and throws a
 * `damaged-index` refusal if it finds one.
 */
export async function requireSoundFences(
  { segment, index }: SegmentIndex,
  { blobs, engine, lease }: { readonly blobs: Blobs; readonly engine: Engine; readonly lease?: Lease },
): Promise<void> {
  if (segment.version > 1 || checked.has(index) || keyCodecOf(index).stored !== 'VARCHAR') return;
  for (const part of index.parts.toReversed()) {
    const [[hasMark, hasEarlier] = []] = await blobs.hold(async () =>
      engine.rows(
        `SELECT bool_or(unicode(v) = ${BYTE_ORDER_MARK}), bool_or(unicode(v) < ${BYTE_ORDER_MARK})
         FROM read_parquet(${quotePath(await blobs.open(segment.home, part))}, hive_partitioning = false)`,
        [],
        lease,
      ),
    );
    if (hasMark)
      throw new Refusal('damaged-index', `${index.root.name}: format 1 cannot find texts that start with U+FEFF`);
    if (hasEarlier) break;
  }
  checked.add(index);
}
