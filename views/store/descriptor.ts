import { z } from 'zod';
import { isUtc } from '../../duckdb/settings.ts';
import { DUCKDB_VERSION } from '../../duckdb/version.ts';
import { nesting, tokenize } from '../../sql/tokens.ts';
import { PART_PATH } from './file-names.ts';

export const FORMAT_VERSION = 1;

/**
 * A stored type's name is put into SQL as `CAST(x AS type)`. This checks that it cannot close that bracket or end the
 * statement.
 */
function staysInsideCast(type: string): boolean {
  const tokens = tokenize(`${type})`);
  let depth = 0;
  const closed = tokens.findIndex((token) => {
    depth += nesting(token);
    return depth < 0 || token.text === ';';
  });
  return tokens[closed]?.start === type.length;
}

const count = z.number().nonnegative();
const partPath = z.string().regex(PART_PATH);

const arrayFile = z.object({
  path: z.string(),
  stamp: z.string(),
  points: count,
  /** The box around the file's points. It is 0 to 0 on an axis that the array is not tied to. */
  box: z.array(z.tuple([z.number(), z.number()])),
  /**
   * The chunks that the file has points in, as a base64 bitmap over the places in `chunks`. They are stored because
   * they are needed once the file has been removed.
   */
  chunks: z.string(),
});

const part = z.object({
  files: z.array(z.object({ path: partPath, checksum: z.string() })),
  rows: count,
  /** Places in `chunks`. No chunk is in two parts. */
  chunks: z.array(count),
});

const pastJoin = z.object({ left: z.string(), right: z.string(), view: z.string(), work: count, result: count });

/** One version of a view. It is complete in itself, and never changes. */
export const descriptorSchema = z.object({
  name: z.string(),
  definition: z.string(),
  /** Where relative paths start, and the session settings under which the query is evaluated. */
  baseDir: z.string(),
  settings: z.record(z.string(), z.string()),
  /** The full version of the DuckDB that computed the rows. The first release did not record it. */
  engine: z.string().optional(),
  chunkPoints: count.optional(),
  schemas: z.array(z.array(z.object({ name: z.string(), type: z.string().refine(staysInsideCast) }))),
  /** For each source, what its first file decides for the others apart from the columns, such as a date format. */
  dialects: z.array(z.string()),
  grid: z.array(z.object({ origin: z.number(), width: z.number().positive() })),
  /** How many points and chunks there were when the grid was chosen. */
  gridPoints: count,
  gridChunks: count,
  /**
   * Every chunk that a file has had points in. `rows` estimates each one's stored rows, and `pairs` counts its pairs
   * exactly.
   */
  chunks: z.array(count),
  rows: z.array(count),
  pairs: z.array(count),
  arrays: z.array(z.array(arrayFile)),
  parts: z.array(part),
  /** Files of earlier versions, which a running query may still read, and since when. */
  retired: z.array(z.object({ path: partPath, since: count })),
  /** What the maintenance planner remembers, if the view was last refreshed on several workers. */
  placement: z
    .object({
      workers: count,
      arrays: z.record(z.string(), z.object({ size: count, home: count })),
      views: z.record(z.string(), count),
      window: z.array(z.array(pastJoin)),
    })
    .optional(),
});

export type Descriptor = z.infer<typeof descriptorSchema>;
export type ArrayFile = z.infer<typeof arrayFile>;
export type Part = z.infer<typeof part>;

/**
 * Whether another DuckDB computed the stored rows. A view that does not say is trusted, unless it may depend on time
 * zone rules, which differ between any two releases.
 */
export function isOutdated({ engine, definition, schemas, settings }: Descriptor): boolean {
  if (engine !== undefined) return engine !== DUCKDB_VERSION;
  const text = definition.toLowerCase();
  if (/time\s*zone|timestamptz|strptime/.test(text)) return true;
  const readsZoned = schemas
    .flat()
    .some(({ name, type }) => /TIME ZONE|TZ/.test(type) && text.includes(name.toLowerCase()));
  return (readsZoned || text.includes('to_timestamp')) && !isUtc(settings);
}

export function encodePlaces(places: readonly number[]): string {
  const bits = Buffer.alloc((places.reduce((last, place) => Math.max(last, place), -1) + 8) >> 3);
  for (const place of places) bits[place >> 3] = (bits[place >> 3] ?? 0) | (1 << (place & 7));
  return bits.toString('base64');
}

export function decodePlaces(text: string): number[] {
  const places: number[] = [];
  for (const [index, byte] of Buffer.from(text, 'base64').entries()) {
    for (let bit = 0; byte >> bit > 0; bit++) if ((byte >> bit) & 1) places.push(index * 8 + bit);
  }
  return places;
}

export function hasAnyPlace(text: string, places: readonly number[]): boolean {
  const bits = Buffer.from(text, 'base64');
  return places.some((place) => ((bits[place >> 3] ?? 0) >> (place & 7)) & 1);
}
