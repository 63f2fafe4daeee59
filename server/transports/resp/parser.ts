import { Request } from '../../connection/client.ts';
import type { Bytes } from '../../engine/bytes.ts';
import { ReplyError } from '../../engine/reply.ts';
import { splitWords } from './inline.ts';

const MAX_LINE_BYTES = 64 * 1024;
const MAX_DIGITS = 20;
/** What an argument takes on the wire at the least: `$0`, and two line ends. */
const MIN_ARGUMENT_BYTES = 6;

const CR = 13;
const LF = 10;
const SPACE = 32;
const ASTERISK = 42;
const DOLLAR = 36;
const MINUS = 45;
const ZERO = 48;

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
  private name: Bytes | undefined;
  private args: Bytes[] = [];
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

  /** Returns a request, or nothing until more is fed. After it throws, it is of no further use. */
  next(maxBytes: number): Request | undefined {
    if (this.awaited > 0) return undefined;
    while (this.missingWords === 0) {
      // Blank lines count as no request, so skipping them has to be cheap.
      while (this.at < this.text.length && this.text.charCodeAt(this.at) <= SPACE) this.at++;
      if (this.at === this.text.length) return this.release();
      this.bytes = 0;
      if (this.text.charCodeAt(this.at) !== ASTERISK) {
        const words = this.inline();
        return words && new Request(null, words[0], words.slice(1));
      }
      const count = this.header('invalid multibulk length');
      if (count === undefined) return undefined;
      this.reserve(count * MIN_ARGUMENT_BYTES, maxBytes);
      this.missingWords = Math.max(0, count);
      this.name = undefined;
      this.args = [];
    }
    for (; this.missingWords > 0; this.missingWords--) {
      const word = this.word(maxBytes);
      if (word === undefined) return undefined;
      if (this.name === undefined) this.name = word;
      else this.args.push(word);
    }
    return new Request(null, this.name as Bytes, this.args);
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
    const isNegative = this.at + 1 < text.length && text.charCodeAt(this.at + 1) === MINUS;
    const firstDigit = this.at + (isNegative ? 2 : 1);
    let value = 0;
    for (let at = firstDigit; at + 1 < text.length; at++) {
      const code = text.charCodeAt(at);
      if (code === CR && at > firstDigit && text.charCodeAt(at + 1) === LF) {
        this.at = at + 2;
        return isNegative ? -value : value;
      }
      if (code < ZERO || code > ZERO + 9 || at - firstDigit === MAX_DIGITS) throw protocolError(problem);
      value = value * 10 + code - ZERO;
    }
    return undefined;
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
