import type { Bytes } from '../../engine/bytes.ts';

const WORD = /[ \t\r]*([^ \t\r"']*)(?:"((?:\\.|[^"\\])*)"|'((?:\\'|[^'])*)')?(?=[ \t\r]|$)/gsy;

const ESCAPES: Record<string, string> = { n: '\n', r: '\r', t: '\t', b: '\b', a: '\x07' };

/** Splits an inline command as `redis-cli` would. Returns nothing if its quotes do not balance. */
export function splitWords(line: Bytes): Bytes[] | undefined {
  const words: Bytes[] = [];
  let length = 0;
  for (const [whole, bare, doubleQuoted, singleQuoted] of line.matchAll(WORD)) {
    length += whole.length;
    if (doubleQuoted !== undefined)
      words.push(bare + doubleQuoted.replace(/\\(?:x([\da-fA-F]{2})|(.))/gs, decodeEscape));
    else if (singleQuoted !== undefined) words.push(bare + singleQuoted.replaceAll("\\'", "'"));
    else if (bare) words.push(bare);
  }
  return length === line.length ? words : undefined;
}

const decodeEscape = (_escape: string, hex: string | undefined, char: string): Bytes =>
  hex ? String.fromCharCode(Number.parseInt(hex, 16)) : (ESCAPES[char] ?? char);
