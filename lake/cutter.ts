import type { CsvSyntax } from './reading/facts.ts';

const [LF, CR, SPACE] = [0x0a, 0x0d, 0x20];
/** The first byte of a byte order mark. */
const MARK = 0xef;
const NONE = -1;

type State = 'record-start' | 'field-start' | 'field' | 'quoted' | 'escaped' | 'closed' | 'comment';

function byteOf(text: string | undefined, place = 0): number {
  return Buffer.from(text ?? '').at(place) ?? NONE;
}

/**
 * Finds where records start in a CSV or JSON Lines file, about `size` bytes apart. It is fed the file's bytes in order.
 * It follows only as much of CSV as tells a line break from one inside quotes. DuckDB has the last word: a build reads
 * every split, so a wrong cut costs the file its splits and never changes an answer.
 */
export class Cutter {
  /** The offsets at which splits start. */
  readonly cuts: number[];
  readonly #size: number;
  readonly #delim: number;
  readonly #quote: number;
  readonly #escape: number;
  readonly #comment: number;
  readonly #newline: number;
  #state: State = 'record-start';
  #offset: number;
  /** Title rows are passed over as lines, since a quote in one need not be closed. */
  #titles: number;
  /** The records that must still start before the first cut, so that the first split has the header and a row. */
  #owed: number;

  /** `start` is the offset of the first byte that will be fed, where a record starts. JSON Lines has no `syntax`. */
  constructor(syntax: CsvSyntax | undefined, start: number, size: number) {
    this.cuts = [start];
    this.#size = size;
    this.#offset = start;
    this.#delim = syntax?.delim === '\\t' ? byteOf('\t') : byteOf(syntax?.delim, -1);
    this.#quote = byteOf(syntax?.quote);
    this.#escape = syntax?.escape === syntax?.quote ? NONE : byteOf(syntax?.escape);
    this.#comment = byteOf(syntax?.comment);
    this.#newline = syntax?.newline === '\\r' ? CR : LF;
    this.#titles = start === 0 ? (syntax?.skip ?? 0) : 0;
    this.#owed = start === 0 && syntax?.header ? 2 : 1;
  }

  feed(bytes: Buffer): void {
    const hasMark = this.#offset === 0 && bytes.toString('utf8', 0, 3) === '\ufeff';
    // Where nothing is quoted, as in all of JSON Lines, only the line breaks matter.
    const isQuoted = this.#state === 'quoted' || this.#state === 'escaped';
    const isPlain = !isQuoted && (this.#quote === NONE || !bytes.includes(this.#quote));
    for (let place = hasMark ? 3 : 0; place < bytes.length; ) {
      if (this.#state === 'record-start') place = this.#startRecord(bytes, place);
      else place = this.#finishRecord(bytes, isPlain ? this.#nextBreak(bytes, place) : place);
    }
    this.#offset += bytes.length;
  }

  /** The next line break, or else the last byte, which decides the state that the next bytes start in. */
  #nextBreak(bytes: Buffer, from: number): number {
    const place = bytes.indexOf(this.#newline, from);
    return place < 0 ? bytes.length - 1 : place;
  }

  #startRecord(bytes: Buffer, place: number): number {
    const byte = bytes[place];
    if (this.#titles > 0) {
      this.#titles--;
      this.#state = 'comment';
      return place;
    }
    // DuckDB may treat a blank line or a byte order mark differently at the start of a file, so no split starts with one.
    if (byte === LF || byte === CR) return place + 1;
    this.#state = byte === this.#comment ? 'comment' : 'field-start';
    if (this.#state === 'comment') return place;
    const offset = this.#offset + place;
    if (this.#owed > 0) this.#owed--;
    else if (byte !== MARK && offset - (this.cuts.at(-1) ?? 0) >= this.#size) this.cuts.push(offset);
    return place;
  }

  /** Goes on to the end of the record, or of the bytes. */
  #finishRecord(bytes: Buffer, from: number): number {
    const [delim, quote, escaper, comment, newline] = [
      this.#delim,
      this.#quote,
      this.#escape,
      this.#comment,
      this.#newline,
    ];
    let state = this.#state;
    let place = from;
    while (place < bytes.length && state !== 'record-start') {
      const byte = bytes[place++];
      if (state === 'quoted') state = byte === quote ? 'closed' : byte === escaper ? 'escaped' : 'quoted';
      else if (state === 'escaped') state = 'quoted';
      else if (byte === newline) state = 'record-start';
      else if (state === 'comment' || byte === comment) state = 'comment';
      else if (byte === delim) state = 'field-start';
      // A quote opens a field, or doubles the one before it. In the middle of a field it is an ordinary character.
      else if (byte === quote && state !== 'field') state = 'quoted';
      else if (byte !== SPACE || state !== 'field-start') state = 'field';
    }
    this.#state = state;
    return place;
  }
}
