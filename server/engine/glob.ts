import type { Bytes } from './bytes.ts';
import { ReplyError } from './reply.ts';

export const MAX_PATTERN_BYTES = 1024;

/** The most byte comparisons that one match may take: the longest pattern against a 4 kB name. */
const MAX_MATCH_STEPS = MAX_PATTERN_BYTES * 4096;

/** A stretch of the pattern without `*`, so of fixed length. */
interface Segment {
  source: string;
  length: number;
}

/**
 * Redis's glob syntax: `*`, `?`, `[set]`, `[^set]`, `[a-z]` and `\` as the escape.
 *
 * The stretches between stars are found one after another, each at its leftmost place. That is never
 * wrong for a glob, so nothing backtracks, however many stars there are.
 */
export class Glob {
  /** Runs of plain bytes that every match contains. */
  readonly literals: Bytes[];
  private readonly finders: RegExp[];
  private readonly minLength: number;
  private readonly lastLength: number;
  private readonly stepsPerByte: number;

  constructor(readonly pattern: Bytes) {
    const refusal = patternRefusal(pattern);
    if (refusal) throw refusal;
    const { segments, literals } = parse(pattern);
    const last = segments.length - 1;
    this.literals = literals;
    this.finders = segments.map(({ source }, index) => new RegExp(source, index === 0 || index === last ? 'sy' : 'sg'));
    this.minLength = segments.reduce((sum, { length }) => sum + length, 0);
    this.lastLength = segments[last].length;
    this.stepsPerByte = Math.max(0, ...segments.slice(1, last).map(({ length }) => length));
  }

  matches(name: Bytes): boolean {
    // As in Redis, not even `*` matches the empty name.
    if (name === '') return this.pattern === '';
    const last = this.finders.length - 1;
    if (last === 0 ? name.length !== this.minLength : name.length < this.minLength) return false;
    if (name.length * this.stepsPerByte > MAX_MATCH_STEPS) {
      throw new ReplyError('LIMIT', `the pattern is too costly to match against a name of ${name.length} bytes`);
    }
    const tail = name.length - this.lastLength;
    let position = 0;
    for (let index = 0; index <= last; index++) {
      if (position > tail) return false;
      const finder = this.finders[index];
      finder.lastIndex = index === last ? tail : position;
      if (!finder.test(name)) return false;
      position = finder.lastIndex;
    }
    return true;
  }
}

export const patternRefusal = (pattern: Bytes): ReplyError | undefined =>
  pattern.length > MAX_PATTERN_BYTES
    ? new ReplyError('LIMIT', `a pattern may be at most ${MAX_PATTERN_BYTES} bytes long`)
    : undefined;

/** Makes a pattern that matches only this text. */
export const escapeGlob = (text: Bytes): Bytes => text.replace(/[\\*?[\]]/g, '\\$&');

const SET_ITEM = /\\(.)|([^\]])-(.)|([^\]])/gs;
// A set that is never closed runs to the end of the pattern.
const TOKEN = new RegExp(`\\*+|\\?|\\[\\^?(?:${SET_ITEM.source})*\\]?|\\\\?.`, 'gs');

function parse(pattern: Bytes): { segments: Segment[]; literals: Bytes[] } {
  const segments: Segment[] = [{ source: '', length: 0 }];
  const literals = [''];
  for (const token of pattern.match(TOKEN) ?? []) {
    const segment = segments[segments.length - 1];
    const isWildcard = '*?['.includes(token[0]);
    if (isWildcard) literals.push('');
    else literals[literals.length - 1] += token.slice(-1);
    if (token[0] === '*') {
      segments.push({ source: '', length: 0 });
    } else {
      segment.source += token === '?' ? '.' : isWildcard ? setSource(token) : byteSource(token.slice(-1));
      segment.length++;
    }
  }
  return { segments, literals: literals.filter(Boolean) };
}

function setSource(token: Bytes): string {
  const opening = token[1] === '^' ? '[^' : '[';
  const items = [...token.slice(opening.length).matchAll(SET_ITEM)].map(([, escaped, from, to, plain]) =>
    from ? [from, to].sort().map(byteSource).join('-') : byteSource(escaped ?? plain),
  );
  return `${opening}${items.join('')}]`;
}

const byteSource = (byte: Bytes): string => `\\x${byte.charCodeAt(0).toString(16).padStart(2, '0')}`;
