import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { LakeskipError } from '../base/errors.ts';
import type { LakeFile } from '../lake/listing/listing.ts';
import { stampOf } from '../lake/paths/identity.ts';
import { relativeTo } from '../lake/paths/pattern.ts';
import { checksum, seal, unseal } from '../lake/stores/sealed.ts';
import type { Stores } from '../lake/stores/stores.ts';
import { describeFault, type Fault } from './build/faults.ts';
import type { Definition } from './storage/format.ts';
import type { Home } from './storage/home.ts';

// Only reading a file shows that it cannot be read, which `status` must not do. So a build leaves a note of such files.
// No query looks at the note, and a build always tries the files again.

const NOTE_VERSION = 1;
const noteSchema = z.array(z.object({ path: z.string(), stamp: z.string(), message: z.string() }));
type Note = z.infer<typeof noteSchema>;

/** A lake with more bad files than this has one cause for them, and a warning for each would bury the other warnings. */
const MOST_WARNINGS = 20;

interface Place {
  readonly home: Home;
  readonly identity: Definition['source'];
}

function noteFolder({ home }: Place): string {
  return `${home.folder}/notes`;
}

export function notePath(place: Place): string {
  const { format, objects, patterns, options } = place.identity;
  return `${noteFolder(place)}/${checksum(JSON.stringify([format, objects, patterns, options]))}.lsk-unreadable`;
}

/** Nothing if there is no note. One that is damaged, or closed to this user, names no file. */
async function readNote(place: Place, stores: Stores): Promise<Note | undefined> {
  const store = stores.of(place.home.folder);
  const path = notePath(place);
  if (!(await store.list(noteFolder(place))).some((entry) => entry.path === path && entry.size > 1)) return undefined;
  try {
    const result = unseal('unreadable', NOTE_VERSION, noteSchema, await store.read(path));
    return result.state === 'ok' ? result.document : [];
  } catch (error) {
    if (error instanceof LakeskipError) return [];
    throw error;
  }
}

function pathIn({ base }: Home, { key }: LakeFile): string {
  return relativeTo(base, key) ?? key;
}

/** Replaces the source's note, or removes it if there is no fault. */
export async function noteFaults(faults: readonly Fault[], place: Place, stores: Stores): Promise<void> {
  const { home } = place;
  const note = faults.map(({ file, message }) => ({ path: pathIn(home, file), stamp: stampOf(file), message }));
  const before = await readNote(place, stores);
  const store = stores.of(home.folder);
  if (note.length === 0 && before) await store.remove([notePath(place)], home.folder);
  if (note.length > 0 && !isDeepStrictEqual(note, before))
    await store.write(notePath(place), seal('unreadable', NOTE_VERSION, note), home.audience);
}

/** How many of the noted files have gone or changed. DuckDB's message for such a file may quote one of its lines. */
export async function countOutdatedNotes(files: readonly LakeFile[], place: Place, stores: Stores): Promise<number> {
  const note = await readNote(place, stores);
  if (!note) return 0;
  const present = new Set(files.map((file) => `${stampOf(file)} ${pathIn(place.home, file)}`));
  return note.filter(({ path, stamp }) => !present.has(`${stamp} ${path}`)).length;
}

/** A warning for each stale file that has one of these faults, or that a build could not read as it is now. */
export async function faultWarnings(
  stale: readonly LakeFile[],
  known: readonly Fault[],
  place: Place,
  stores: Stores,
): Promise<string[]> {
  const note = stale.length > 0 ? await readNote(place, stores) : undefined;
  const noted = new Map(note?.map(({ path, stamp, message }) => [`${stamp} ${path}`, message]));
  const found = new Map(known.map(({ file, message }) => [file.key, message]));
  const warnings = stale.flatMap((file) => {
    const message = found.get(file.key) ?? noted.get(`${stampOf(file)} ${pathIn(place.home, file)}`);
    return message === undefined ? [] : [describeFault({ file, message })];
  });
  const more = warnings.length - MOST_WARNINGS;
  return [...warnings.slice(0, MOST_WARNINGS), ...(more > 0 ? [`${more} more of the files cannot be read`] : [])];
}
