/** What a text must contain: one needle, all of several, or at least one of several. */
export type Needles = Needle | { readonly all: readonly Needles[] } | { readonly any: readonly Needles[] };

export interface Needle {
  readonly text: string;
  /** It is matched as RE2 does when it ignores case. Each of its characters then passes `foldsPlainly`. */
  readonly ignoresCase?: boolean;
}

/** Asks for nothing. */
export const ANY_TEXT: Needles = { all: [] };

/** Gives each needle in lower case. One that `lower` cannot convert asks for nothing. */
export async function inLowerCase(
  needles: Needles,
  lower: (text: string) => Promise<string | undefined>,
): Promise<Needles> {
  const each = (parts: readonly Needles[]): Promise<Needles[]> =>
    Promise.all(parts.map((part) => inLowerCase(part, lower)));
  if ('all' in needles) return { all: await each(needles.all) };
  if ('any' in needles) return { any: await each(needles.any) };
  const text = await lower(needles.text);
  return text === undefined ? ANY_TEXT : { ...needles, text };
}

/**
 * RE2 takes more letters for equal than `lower` does: `SELECT regexp_matches('ſ', 's', 'i'), lower('ſ') = 's'` gives true
 * and false. For the letters that pass `foldsPlainly`, these are all the others.
 */
const OTHER_FORMS: Readonly<Record<string, string>> = {
  s: '\u017f',
  в: '\u1c80',
  д: '\u1c81',
  о: '\u1c82',
  с: '\u1c83',
  т: '\u1c84\u1c85',
  ъ: '\u1c86',
};

/** Most Latin and Cyrillic letters, and the scripts of East Asia, which have no case. */
const PLAINLY_FOLDED = /^[\t-\xb4\xb6-\u012f\u0132-\u017e\u0400-\u045f\u3000-\u9fff\uac00-\ud7a3]$/;

/** Whether `caselessForms` knows all that RE2 takes for this character when it ignores case. */
export function foldsPlainly(character: string): boolean {
  return PLAINLY_FOLDED.test(character);
}

/** Every text in lower case that RE2 takes for these lower-case characters when it ignores case. */
export function caselessForms(characters: readonly string[]): string[] {
  return characters.reduce(
    (starts, character) =>
      starts.flatMap((start) => [character, ...(OTHER_FORMS[character] ?? '')].map((form) => start + form)),
    [''],
  );
}
