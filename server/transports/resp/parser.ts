import type { Bytes } from '../../engine/bytes.ts';
import { ReplyError } from '../../engine/reply.ts';
import { splitWords } from './inline.ts';

const MAX_LINE_BYTES = 64 * 1024;
/** What an argument takes on the wire at the least: `$0`, and two line ends. */
const MIN_ARGUMENT_BYTES = 6;

const CR = 13;
const LF = 10;
const ASTERISK = 42;
const DOLLAR = 36;

const protocolError = (problem: string): ReplyError => new ReplyError('ERR', `Protocol error: ${problem}`);

/**
 * Reads RESP requests from bytes that arrive in any pieces. It keeps its place, so time is linear in the
 * input, and it refuses a request over the limit from its headers, before the bytes come.
 */
export class RespParser {
  /** The size of the current request, so far as its headers tell. */
  private bytes = 0;
  private text: Bytes = '';
  private at = 0;
  /** Pieces that are set aside until there are `awaited` bytes, or else a whole line. */
  private pieces: Bytes[] = [];
  private awaited = 0;
  private words: Bytes[] = [];
  private missingWords = 0;
  private wordLength = -1;

  feed(piece: Bytes): void {
    this.pieces.push(piece);
    this.awaited -= piece.length;
    if (this.awaited > 0 && (this.wordLength >= 0 || !piece.includes('\n'))) return;
    this.text = this.text.slice(this.at) + this.pieces.join('');
    this.at = this.awaited = 0;
    this.pieces = [];
  }

  /** Returns a command with its arguments, or nothing until more is fed. After it throws, it is of no further use. */
  next(maxBytes: number): Bytes[] | undefined {
    if (this.awaited > 0) return undefined;
    while (this.missingWords === 0) {
      if (this.at === this.text.length) return this.release();
      this.bytes = 0;
      if (this.text.charCodeAt(this.at) !== ASTERISK) {
        const words = this.inline();
        if (words?.length !== 0) return words;
        continue;
      }
      const count = this.header('invalid multibulk length');
      if (count === undefined) return undefined;
      this.reserve(count * MIN_ARGUMENT_BYTES, maxBytes);
      this.missingWords = Math.max(0, count);
      this.words = [];
    }
    for (; this.missingWords > 0; this.missingWords--) {
      const word = this.word(maxBytes);
      if (word === undefined) return undefined;
      this.words.push(word);
    }
    return this.words;
  }

  private release(): undefined {
    this.text = '';
    this.at = 0;
  }

  private word(maxBytes: number): Bytes | undefined {
    const { text } = this;
    if (this.wordLength < 0) {
      if (this.at === text.length) return undefined;
      if (text.charCodeAt(this.at) !== DOLLAR) throw protocolError(`expected '$', got '${text[this.at]}'`);
      const length = this.header('invalid bulk length');
      if (length === undefined) return undefined;
      if (length < 0) throw protocolError('invalid bulk length');
      this.reserve(length, maxBytes);
      this.wordLength = length;
    }
    const start = this.at;
    const end = start + this.wordLength;
    if (end + 2 > text.length) {
      this.awaited = end + 2 - text.length;
      return undefined;
    }
    if (text.charCodeAt(end) !== CR || text.charCodeAt(end + 1) !== LF)
      throw protocolError('a bulk string is longer than its header says');
    this.at = end + 2;
    this.wordLength = -1;
    return detach(text.slice(start, end));
  }

  private reserve(bytes: number, maxBytes: number): void {
    this.bytes += bytes;
    if (this.bytes > maxBytes) throw new ReplyError('LIMIT', `a request may be at most ${maxBytes} bytes`);
  }

  /** The number on a line such as `$5`. */
  private header(problem: string): number | undefined {
    const { text } = this;
    const end = this.lineEnd();
    if (end < 0) return undefined;
    const isNegative = text[this.at + 1] === '-';
    const firstDigit = this.at + (isNegative ? 2 : 1);
    if (text.charCodeAt(end - 1) !== CR || end - 1 <= firstDigit) throw protocolError(problem);
    let value = 0;
    for (let at = firstDigit; at < end - 1; at++) {
      const digit = text.charCodeAt(at) - 48;
      if (digit < 0 || digit > 9) throw protocolError(problem);
      value = value * 10 + digit;
    }
    this.at = end + 1;
    return isNegative ? -value : value;
  }

  private inline(): Bytes[] | undefined {
    const end = this.lineEnd();
    if (end < 0) return undefined;
    const line = this.text.slice(this.at, end);
    this.at = end + 1;
    // A web page can make a browser send HTTP to this port, with commands in the body.
    if (/^(POST\s|Host:)|^[A-Z]+ \S+ HTTP\/\d\.\d\r$/i.test(line)) throw new HttpOnRespPort();
    const words = splitWords(line);
    if (!words) throw protocolError('unbalanced quotes in request');
    return words.map(detach);
  }

  private lineEnd(): number {
    const end = this.text.indexOf('\n', this.at);
    const length = (end < 0 ? this.text.length : end) - this.at;
    if (length > MAX_LINE_BYTES) throw protocolError('too big inline request');
    if (end < 0) this.awaited = MAX_LINE_BYTES + 1 - length;
    return end;
  }
}

export class HttpOnRespPort extends Error {}

/** V8 keeps a slice as a view of its parent, so a stored value would pin the whole chunk that it came in. */
function detach(slice: Bytes): Bytes {
  return slice.length < 13 ? slice : [slice[0], slice.slice(1)].join('');
}
