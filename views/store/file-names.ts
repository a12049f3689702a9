import { randomUUID } from 'node:crypto';
import { UNIQUE_NAME, uniqueName } from '../../lake/stores/sealed.ts';

/** Every file in a view's folder starts with a `uniqueName`, which tells when it was written. */
function uniqueNameThen(rest: RegExp): RegExp {
  return new RegExp(UNIQUE_NAME.source.replace(/\$$/, '') + rest.source);
}

export const DESCRIPTOR: RegExp = uniqueNameThen(/\.lsk-view$/);
/** A part's file is named after the refresh that wrote it, and then has a UUID of its own. */
export const PART_PATH: RegExp = uniqueNameThen(/\.[0-9a-f-]{36}\.lsk-chunks$/);
/** A descriptor whose writer crashed before it could give the file its final name. */
const TORN_DESCRIPTOR = uniqueNameThen(/\.lsk-view\.[0-9a-f-]+\.lsk-tmp$/);
/** A part in the private folder where DuckDB writes it. Only a crash leaves one there. */
const STAGED_PART = uniqueNameThen(/\.lsk-tmp\/[^/]+\.lsk-chunks$/);

/** Whether lakeskip wrote this file of a view's folder, descriptors aside. No other file may be removed. */
export function isPartOrLeftover(path: string): boolean {
  return PART_PATH.test(path) || STAGED_PART.test(path) || TORN_DESCRIPTOR.test(path);
}

/** Names such as a descriptor and a part would get, to try a glob against. */
export function exampleFileNames(): string[] {
  const name = uniqueName();
  return [`${name}.lsk-view`, `${name}.${randomUUID()}.lsk-chunks`];
}
