import { type AST, RegExpParser, RegExpSyntaxError, visitRegExpAST } from '@eslint-community/regexpp';
import { ANY_TEXT, foldsPlainly, type Needles } from './text.ts';

// DuckDB's regular expressions are RE2's, and the parser reads JavaScript's. So a pattern is first restated in the
// syntax that the two share, and then used only if every part of its tree means the same in both.

const MAX_PATTERN_LENGTH = 1_000;
/** `colou?r` is searched for as two whole words. Past this many, the words are cut into pieces. */
const MAX_WORDS = 16;

/** What every text with a match contains. `options` are the letters that `regexp_matches` takes. */
export function regexNeedles(pattern: string, options: string): Needles {
  if (!/^[cilmnps]*$/.test(options) || pattern.length > MAX_PATTERN_LENGTH || pattern.includes('\0')) return ANY_TEXT;
  const tree = parse(options.includes('l') ? pattern.replace(/[!-/:-@[-`{-~]/g, '\\$&') : pattern);
  if (!tree) return ANY_TEXT;
  // To ignore case in all of a pattern, where only a part asks for that, can only widen the match.
  const ignoresCase = options.includes('i') || /\(\?[a-zU-]*i/.test(pattern) || hasCasePair(tree);
  return new Reader(ignoresCase).needles(tree);
}

/** An escape, a named class, the start of a named group, or flags. Each is matched whole, from left to right. */
const RE2_SYNTAX =
  /\\[pP](?:\{\^?\w+\}|[A-Z])|\\x\{[\da-fA-F]+\}|\\.|\[:\^?[a-z]+:\]|\(\?P?<\w+>|\(\?[imsU-]+(?::|\)(?![*+?{]))/gs;

/** JavaScript for one piece of RE2's own syntax. It says no more than that there is a character, a place or a group. */
function restate(piece: string): string {
  if (/^(\\[pPx].|\[)/.test(piece)) return '\\w';
  if (/^\\[Az]/.test(piece)) return '\\b';
  if (piece.startsWith('\\')) return piece;
  return piece.endsWith(')') ? '(?:)' : '(?:';
}

/** RE2 reads `a{01}` as plain text, and JavaScript does so with `a{,1}`. */
const DOUBTFUL_COUNT = /\{(,|(\d+,)?(0\d|\d{4}))/;
/** Not `\Q`, `\C` or octal numbers, to name some that differ. */
const SHARED_CHARACTER = /^([^\\]|\\[ -/:-@[-`{-~]|\\[fnrtv]|\\x[\da-fA-F]{2})$/;

const parser = new RegExpParser({ ecmaVersion: 2015 });

function parse(pattern: string): AST.Pattern | undefined {
  if (DOUBTFUL_COUNT.test(pattern)) return undefined;
  let tree: AST.Pattern;
  try {
    tree = parser.parsePattern(pattern.replace(RE2_SYNTAX, restate));
  } catch (error) {
    if (error instanceof RegExpSyntaxError) return undefined;
    throw error;
  }
  const doubts: boolean[] = [];
  visitRegExpAST(tree, {
    onCharacterEnter: ({ raw }) => doubts.push(!SHARED_CHARACTER.test(raw)),
    // In RE2, `[]a]` is one class, and `[:` may start a name that reaches past the next `]`.
    onCharacterClassEnter: ({ elements, raw }) => doubts.push(elements.length === 0 || raw.includes('[:')),
    onAssertionEnter: ({ kind }) => doubts.push(kind === 'lookahead' || kind === 'lookbehind'),
    onBackreferenceEnter: () => doubts.push(true),
  });
  return doubts.includes(true) ? undefined : tree;
}

/** The characters of a class that only lists some. */
function membersOf({ negate, elements }: AST.CharacterClass): string[] | undefined {
  const members = elements.flatMap((element) =>
    element.type === 'Character' ? String.fromCharCode(element.value) : [],
  );
  return negate || members.length < elements.length ? undefined : members;
}

/** The one character that a class such as `[.]` or `[Ee]` stands for, if case is left aside. */
function characterOf(node: AST.CharacterClass): string | undefined {
  const members = membersOf(node);
  const [first, ...others] = new Set(members?.map((member) => (member < '\x80' ? member.toLowerCase() : member)));
  return others.length === 0 ? first : undefined;
}

/** RE2 turns `[Ss]` into an `s` that ignores case. */
function hasCasePair(tree: AST.Pattern): boolean {
  let found = false;
  visitRegExpAST(tree, {
    onCharacterClassEnter(node) {
      found ||= node.elements.length > 1 && characterOf(node) !== undefined;
    },
  });
  return found;
}

/** A part of a pattern matches exactly one of some words, or else some text that has these needles. */
type Match = { readonly words: readonly string[] } | { readonly needles: Needles };

const UNKNOWN: Match = { needles: ANY_TEXT };

class Reader {
  readonly #ignoresCase: boolean;

  constructor(ignoresCase: boolean) {
    this.#ignoresCase = ignoresCase;
  }

  needles({ alternatives }: AST.Pattern): Needles {
    return this.#needlesOf(this.#either(alternatives));
  }

  #needlesOf(match: Match): Needles {
    if ('needles' in match) return match.needles;
    return { any: match.words.map((text) => ({ text, ignoresCase: this.#ignoresCase })) };
  }

  #either(alternatives: readonly AST.Alternative[]): Match {
    const matches = alternatives.map(({ elements }) => this.#sequence(elements));
    const words = matches.flatMap((match) => ('words' in match ? match.words : []));
    const areWords = matches.every((match) => 'words' in match) && words.length <= MAX_WORDS;
    return areWords ? { words } : { needles: { any: matches.map((match) => this.#needlesOf(match)) } };
  }

  /** Neighbouring words are joined, since an index can only search for text of some length. */
  #sequence(elements: readonly AST.Element[]): Match {
    const finished: Match[] = [];
    let words: readonly string[] = [''];
    for (const match of elements.flatMap((element) => this.#element(element))) {
      if ('words' in match && words.length * match.words.length <= MAX_WORDS) {
        words = words.flatMap((start) => match.words.map((end) => start + end));
      } else {
        finished.push({ words }, ...('words' in match ? [] : [match]));
        words = 'words' in match ? match.words : [''];
      }
    }
    if (finished.length === 0) return { words };
    return { needles: { all: [...finished, { words }].map((match) => this.#needlesOf(match)) } };
  }

  /** What the element matches, as a sequence. */
  #element(element: AST.Element): Match[] {
    switch (element.type) {
      case 'Assertion':
        return [{ words: [''] }];
      case 'Character':
        return [this.#character(String.fromCharCode(element.value))];
      case 'CharacterClass':
        return [this.#character(characterOf(element))];
      case 'Group':
      case 'CapturingGroup':
        return [this.#either(element.alternatives)];
      case 'Quantifier':
        return this.#repeated(element);
      default:
        return [UNKNOWN];
    }
  }

  #repeated({ element, min, max }: AST.Quantifier): Match[] {
    const once = this.#sequence([element]);
    if (min === 0) return [max === 1 && 'words' in once ? { words: ['', ...once.words] } : UNKNOWN];
    // The first repetition touches what comes before, and the last what comes after. They may be one and the same.
    return 'words' in once ? [once, UNKNOWN, once] : [once];
  }

  /** The parser takes an emoji for two characters, so in `😀?` it would take the first half to be required. */
  #character(character: string | undefined): Match {
    if (character === undefined || /[\0\ud800-\udfff]/.test(character)) return UNKNOWN;
    return this.#ignoresCase && !foldsPlainly(character) ? UNKNOWN : { words: [character] };
  }
}
