import { at } from '../../base/errors.ts';
import { UNIQUE_NAME, uniqueName } from '../../lake/stores/sealed.ts';
import type { Segment } from '../storage/catalog.ts';
import { blobsOf, type Descriptor } from '../storage/format.ts';
import type { Job } from './job.ts';

/** A new descriptor that replaces some segments, and starts as a copy of the first. */
export function successorOf(
  segments: readonly Segment[],
  { definition }: Pick<Job, 'definition'>,
  id = successorName(segments),
): Descriptor {
  const { home: _home, entry: _entry, isExtended: _isExtended, version: _version, ...descriptor } = at(segments, 0);
  // A segment may share the files of an earlier one, whose descriptor is gone. Naming it lets `vacuum` remove them at once.
  const owners = segments.flatMap(blobsOf).map(({ name }) => name.slice(0, name.indexOf('/')));
  const replaces = new Set([...segments.flatMap((segment) => [segment.id, ...segment.replaces]), ...owners]);
  return { ...descriptor, id, definition, replaces: [...replaces].filter((other) => UNIQUE_NAME.test(other)) };
}

/** Later than all that it replaces, whatever this machine's clock says. */
export function successorName(segments: readonly Segment[]): string {
  return uniqueName(
    segments
      .map(({ id }) => id)
      .sort()
      .at(-1),
  );
}
