import { at, LakeskipError } from '../../base/errors.ts';
import { INDEX_FOLDER } from '../../lake/listing/walk.ts';
import { absolutePath, ancestors, joinPath, type Pattern, relativeTo } from '../../lake/paths/pattern.ts';
import { type PathRules, SYSTEM_RULES } from '../../lake/paths/system-paths.ts';
import type { Audience } from '../../lake/stores/audience.ts';
import { checksum } from '../../lake/stores/sealed.ts';

/** Where the indexes of the files below `base` are kept. */
export interface Home {
  readonly base: string;
  readonly folder: string;
  /** Who may read the files that are written here. Upkeep sets it from the data; without it they are private. */
  readonly audience?: Audience;
}

export function homeAt(base: string, indexDir: string | undefined, rules: PathRules = SYSTEM_RULES): Home {
  if (indexDir === undefined) return { base, folder: joinPath(base, INDEX_FOLDER) };
  const label = (base.split('/').at(-1) ?? '').replace(/[^\w-]/g, '').slice(0, 40);
  return { base, folder: joinPath(absolutePath(indexDir, rules), `${label}-${checksum(base).slice(0, 12)}`) };
}

export function catalogFolder({ folder }: Home): string {
  return `${folder}/catalog`;
}

export function blobPath({ folder }: Home, name: string): string {
  return `${folder}/data/${name}`;
}

/** The folders whose homes may hold an index for these patterns, nearest first. */
export function basesOf(patterns: readonly Pick<Pattern, 'folder'>[]): string[] {
  return [...new Set([...new Set(patterns.map(({ folder }) => folder))].flatMap(ancestors))];
}

/** Whether a glob's last segment rules out every name that lakeskip gives a file. */
function missesOwnFiles(name: string): boolean {
  const literals = name.replace(/\[.*\]/, '*').split(/[*?]/);
  return (
    literals.some((text) => /[^0-9a-z.-]|\.(?!$|l$|ls$|lsk|[0-9a-f]*$)/.test(text)) ||
    /(parquet|csv|tsv|jsonl?|gz|zst)$/.test(name)
  );
}

/** The home for a new index: the nearest one where its files cannot change what the patterns match. */
export function homeFor(patterns: readonly Pattern[], indexDir: string | undefined): Home {
  const wouldMatch = ({ folder }: Home): boolean =>
    patterns.some((pattern) => {
      const descends = pattern.rest.length > 1 || pattern.rest[0] === '**';
      return relativeTo(pattern.folder, folder) !== undefined && descends && !missesOwnFiles(pattern.rest.at(-1) ?? '');
    });
  const home = ancestors(at(patterns, 0).folder)
    .filter((base) => patterns.every(({ folder }) => folder === base || relativeTo(base, folder) !== undefined))
    .map((base) => homeAt(base, indexDir))
    .find((candidate) => !wouldMatch(candidate));
  if (home) return home;
  throw new LakeskipError(
    'bad-input',
    'there is no folder for an index that is above all of these files and outside their glob; narrow the glob, or set indexDir to a folder outside it',
  );
}
