import type { Lru } from '../base/lru.ts';
import { Memory } from '../base/memory.ts';
import { quoteText } from '../base/quote.ts';
import { Refusal } from '../base/reasons.ts';
import type { Engine, Settings } from '../duckdb/engine.ts';
import type { Query } from './ast.ts';
import { checkTree } from './check-tree.ts';
import { LIMITS } from './limits.ts';
import { normaliseQuery } from './normalise-query.ts';
import { fillTemplate, isTemplate, shapeOf } from './template.ts';
import { nesting, type Token, tokenize, withPlainSpaces } from './tokens.ts';
import { parseTree } from './tree.ts';

/** One SELECT, with what is needed to find its parts in its text. */
export interface Parsed {
  readonly text: string;
  readonly tokens: readonly Token[];
  readonly query: Query;
  /** The index of the token that starts at one of the tree's byte offsets, or -1. */
  tokenAt(offset: number): number;
}

/**
 * Weights are in characters, each of which takes about this much as tokens and tree. Most texts never come again, so
 * they get only a small share of the memory.
 */
const CACHE_SHAPE = { unitBytes: 80, share: 1 / 16 };
const ENTRY_OVERHEAD = 20;

/** DuckDB's own parser, with a cache. Parsing touches no file and no catalog. */
export class Parser {
  readonly #engine: Engine;
  readonly #settings: Settings;
  readonly #cache: Lru<string, Parsed | Refusal>;
  readonly #templates: Lru<string, Parsed>;

  /** Texts are parsed under `settings` whatever the instance's are, so that a cached tree stays right. */
  constructor(engine: Engine, settings: Settings = {}, memory = new Memory()) {
    this.#cache = memory.cache(CACHE_SHAPE);
    this.#templates = memory.cache(CACHE_SHAPE);
    this.#engine = engine;
    this.#settings = settings;
  }

  /** Throws a `Refusal` unless the text is one SELECT within the limits. */
  async parse(text: string): Promise<Parsed> {
    const parsed =
      this.#cache.get(text) ?? this.#cache.set(text, await this.#parse(text), text.length + ENTRY_OVERHEAD);
    if (parsed instanceof Refusal) throw parsed;
    return parsed;
  }

  async #parse(text: string): Promise<Parsed | Refusal> {
    if (text.includes('\0')) return new Refusal('unparsed', 'the text holds a NUL character');
    const tokens = tokenize(text);
    let depth = 0;
    for (const token of tokens) {
      depth += nesting(token);
      if (depth > LIMITS.nesting) return new Refusal('too-large', `more than ${LIMITS.nesting} levels of brackets`);
    }
    const shape = shapeOf(text, tokens);
    const template = this.#templates.get(shape.key);
    // Offsets in a template's tree are those of its own text, but lead to the same tokens.
    if (template)
      return { ...template, text, tokens, query: fillTemplate(template.query, shape, tokens, template.tokenAt) };
    const plain = withPlainSpaces(text, tokens);
    const sql = `SELECT json_serialize_sql(${quoteText(plain)}, skip_null := true)`;
    const [row] = await this.#engine.rows(sql, [], { settings: this.#settings });
    const tree = parseTree(String(row?.[0]));
    if (tree.error || tree.statements?.length !== 1) return new Refusal('unparsed', tree.error_message);
    checkTree(tree);
    const starts = byteOffsets(plain, tokens);
    const tokenAt = (offset: number): number => starts.get(offset) ?? -1;
    const parsed = { text, tokens, query: normaliseQuery(tree.statements[0].node), tokenAt };
    if (shape.slots.size > 0 && isTemplate(parsed.query, shape, tokens, tokenAt)) {
      this.#templates.set(shape.key, parsed, text.length + ENTRY_OVERHEAD);
    }
    return parsed;
  }
}

function byteOffsets(text: string, tokens: readonly Token[]): Map<number, number> {
  const isAscii = Buffer.byteLength(text) === text.length;
  const starts = new Map<number, number>();
  let previous = 0;
  let bytes = 0;
  tokens.forEach(({ start }, index) => {
    bytes += isAscii ? start - previous : Buffer.byteLength(text.slice(previous, start));
    previous = start;
    starts.set(bytes, index);
  });
  return starts;
}
