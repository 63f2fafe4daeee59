import type { Bytes } from '../../bytes.ts';
import { ReplyError } from '../../reply.ts';

/** A 64-bit integer: a `bigint` only beyond 2^53. */
export type Int64 = number | bigint;

export const MAX_INT64 = 2n ** 63n - 1n;
export const MIN_INT64 = -(2n ** 63n);

const NOT_AN_INTEGER = 'value is not an integer or out of range';
export const NOT_A_FLOAT = 'value is not a valid float';

/** Redis takes only the plain form: no plus sign, spaces or leading zeros. */
const INTEGER = /^(?:0|-?[1-9]\d{0,18})$/;
const MAX_EXACT_DIGITS = 15;
export const DECIMAL = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d+))?$/i;
export const INFINITY = /^[+-]?inf(?:inity)?$/i;

export const refusal = (message: Bytes): ReplyError => new ReplyError('ERR', message);

export const fitsInt64 = (value: bigint): boolean => value >= MIN_INT64 && value <= MAX_INT64;

export function toInt64(text: Bytes, complaint = NOT_AN_INTEGER): Int64 {
  if (INTEGER.test(text)) {
    const value = Number(text);
    if (Number.isSafeInteger(value)) return value;
    if (fitsInt64(BigInt(text))) return BigInt(text);
  }
  throw refusal(complaint);
}

/** For indexes and counts, where rounding beyond 2^53 changes nothing. */
export const toInteger = (text: Bytes, complaint?: string): number => Number(toInt64(text, complaint));

export function toAtLeast(min: number, text: Bytes, complaint: string): number {
  const value = toInteger(text, complaint);
  if (value < min) throw refusal(complaint);
  return value;
}

export const toCount = (text: Bytes): number => toAtLeast(0, text, 'value is out of range, must be positive');

export function addInt64(a: Int64, b: Int64): Int64 {
  if (typeof a === 'number' && typeof b === 'number' && Number.isSafeInteger(a + b)) return a + b;
  const sum = BigInt(a) + BigInt(b);
  if (!fitsInt64(sum)) throw refusal('increment or decrement would overflow');
  return Number.isSafeInteger(Number(sum)) ? Number(sum) : sum;
}

/** NaN if the text is not a number. One that a double cannot hold becomes infinite or zero. */
export function parseDouble(text: Bytes): number {
  if (DECIMAL.test(text)) return Number(text);
  if (INFINITY.test(text)) return text[0] === '-' ? -Infinity : Infinity;
  return Number.NaN;
}

/** Most scores are a few digits, which this reads several times as fast as `parseDouble`. NaN for any other text. */
function parseDigits(text: Bytes): number {
  let value = text.length > 0 && text.length <= MAX_EXACT_DIGITS ? 0 : Number.NaN;
  for (let at = 0; at < text.length && value >= 0; at++) {
    const digit = text.charCodeAt(at) - 0x30;
    value = digit >= 0 && digit <= 9 ? value * 10 + digit : Number.NaN;
  }
  return value;
}

export function toDouble(text: Bytes, complaint = NOT_A_FLOAT): number {
  const whole = parseDigits(text);
  if (whole >= 0) return whole;
  const value = parseDouble(text);
  const isOutOfRange = (value === 0 || !Number.isFinite(value)) && /^[^e1-9]*[1-9]/i.test(text);
  if (Number.isNaN(value) || isOutOfRange) throw refusal(complaint);
  return value;
}

/** A stretch of positions: from the first up to, but without, the second. */
export type Span = [from: number, to: number];

/** Turns Redis's inclusive indexes, of which negative ones count from the end, into a span within `size`. */
export function spanOf(start: number, stop: number, size: number): Span {
  const from = Math.max(0, start < 0 ? size + start : start);
  const to = Math.min(size, (stop < 0 ? size + stop : stop) + 1);
  return from < to ? [from, to] : [0, 0];
}
