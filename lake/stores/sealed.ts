import { createHash, randomBytes } from 'node:crypto';
import type { ZodType } from 'zod';

/** The checksum of everything that lakeskip stores: the first 128 bits of SHA-256, in hex. */
export function checksum(bytes: Uint8Array | string): string {
  return createHash('sha256').update(bytes).digest('hex').slice(0, 32);
}

let lastTime = 0;

/** A name that no other writer picks, and that sorts by time of creation, after `previous` if there is one. */
export function uniqueName(previous?: string): string {
  lastTime = Math.max(Date.now(), lastTime + 1);
  const time = Math.max(lastTime, previous ? createdAt(previous) + 1 : 0);
  return `${time.toString(36).padStart(9, '0')}-${randomBytes(6).toString('hex')}`;
}

export const UNIQUE_NAME = /^[0-9a-z]{9}-[0-9a-f]{12}$/;

export function createdAt(name: string): number {
  return Number.parseInt(name.slice(0, 9), 36);
}

/** A JSON document under a header line, `lakeskip <kind> <version> <checksum of the rest>`. */
export function seal(kind: string, version: number, document: unknown): Uint8Array {
  const body = JSON.stringify(document);
  return Buffer.from(`lakeskip ${kind} ${version} ${checksum(body)}\n${body}`);
}

/** `isExtended` says that a later release added fields. Writing the document again would lose them. */
export type Unsealed<T> =
  | { readonly state: 'ok'; readonly document: T; readonly version: number; readonly isExtended: boolean }
  | { readonly state: 'damaged' | 'too-new'; readonly detail: string };

export function unseal<T>(kind: string, version: number, schema: ZodType<T>, bytes: Uint8Array): Unsealed<T> {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  const end = buffer.indexOf('\n');
  const header = /^lakeskip (\S+) ([1-9]\d*) (\S+)$/.exec(buffer.toString('latin1', 0, Math.max(end, 0)));
  if (header?.[1] !== kind) return { state: 'damaged', detail: 'its header is not readable' };
  const body = buffer.subarray(end + 1);
  if (Number(header[2]) > version) return { state: 'too-new', detail: `it has format version ${header[2]}` };
  if (checksum(body) !== header[3]) return { state: 'damaged', detail: 'its checksum does not match' };
  let stored: unknown;
  try {
    stored = JSON.parse(body.toString());
  } catch {
    return { state: 'damaged', detail: 'its content is not valid' };
  }
  // Few documents are read, so compiling a parser for them would not pay.
  const result = schema.safeParse(stored, { jitless: true });
  if (result.success)
    return { state: 'ok', document: result.data, version: Number(header[2]), isExtended: hasMore(stored, result.data) };
  // The checksum shows that this is what its writer meant. Calling it damage would let `refresh` remove it.
  const place = result.error.issues[0]?.path.join('.') || 'its content';
  return { state: 'too-new', detail: `${place} is not valid for this version of lakeskip` };
}

/** Whether parsing has left a field out. */
function hasMore(stored: unknown, parsed: unknown): boolean {
  if (stored === parsed || typeof stored !== 'object' || typeof parsed !== 'object') return false;
  if (stored === null || parsed === null || parsed instanceof Map) return false;
  return Object.entries(stored).some(([name, value]) => !(name in parsed) || hasMore(value, Reflect.get(parsed, name)));
}
