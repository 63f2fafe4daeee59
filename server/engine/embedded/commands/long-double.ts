import type { Bytes } from '../../bytes.ts';
import { DECIMAL, INFINITY, NOT_A_FLOAT, refusal } from './numbers.ts';

/**
 * `INCRBYFLOAT` adds in C's `long double` and prints 17 decimals, which is why 0.1 + 0.2 gives 0.3 in
 * Redis. Exact fractions, rounded to the 113 significant bits of that type on ARM, give the same digits.
 */
type Fraction = readonly [numerator: bigint, denominator: bigint];

export type LongDouble = Fraction | 'infinite';

const SIGNIFICANT_BITS = 113;
const MAX_BINARY_EXPONENT = 16384;
const MIN_BINARY_EXPONENT = -16494;
const MAX_TEXT_BYTES = 5 * 1024;
const DECIMALS = 17;

export function toLongDouble(text: Bytes, complaint = NOT_A_FLOAT): LongDouble {
  if (INFINITY.test(text)) return 'infinite';
  const parts = text.length < MAX_TEXT_BYTES && DECIMAL.exec(text);
  if (!parts) throw refusal(complaint);
  const [, sign, whole, decimals = '', exponent = '0'] = parts;
  const digits = BigInt(sign + whole + decimals);
  if (digits === 0n) return [0n, 1n];
  const power = Number(exponent) - decimals.length;
  if (Math.abs(power) > 2 * MAX_TEXT_BYTES) throw refusal(complaint);
  const scale = 10n ** BigInt(Math.abs(power));
  const value = round(power < 0 ? [digits, scale] : [digits * scale, 1n]);
  if (exponentOf(value) >= MAX_BINARY_EXPONENT || exponentOf(value) < MIN_BINARY_EXPONENT) throw refusal(complaint);
  return value;
}

export function addLongDoubles(a: LongDouble, b: LongDouble): Bytes {
  if (a !== 'infinite' && b !== 'infinite') {
    const sum = round([a[0] * b[1] + b[0] * a[1], a[1] * b[1]]);
    if (exponentOf(sum) < MAX_BINARY_EXPONENT) return format(sum);
  }
  throw refusal('increment would produce NaN or Infinity');
}

function format([numerator, denominator]: Fraction): Bytes {
  const scaled = divide(numerator * 10n ** BigInt(DECIMALS), denominator);
  const digits = String(abs(scaled)).padStart(DECIMALS + 1, '0');
  const decimals = `.${digits.slice(-DECIMALS)}`.replace(/\.?0*$/, '');
  return (scaled < 0n ? '-' : '') + digits.slice(0, -DECIMALS) + decimals;
}

function round(value: Fraction): Fraction {
  const shift = SIGNIFICANT_BITS - 1 - exponentOf(value);
  return timesPowerOfTwo([divide(...timesPowerOfTwo(value, shift)), 1n], -shift);
}

/** The power of two at or just below the value's magnitude. */
function exponentOf([numerator, denominator]: Fraction): number {
  const estimate = abs(numerator).toString(2).length - denominator.toString(2).length;
  const [top, bottom] = timesPowerOfTwo([abs(numerator), denominator], -estimate);
  return top < bottom ? estimate - 1 : estimate;
}

const timesPowerOfTwo = ([numerator, denominator]: Fraction, power: number): Fraction =>
  power < 0 ? [numerator, denominator << BigInt(-power)] : [numerator << BigInt(power), denominator];

/** Rounds to the nearest integer, and a half to the even one. */
function divide(numerator: bigint, denominator: bigint): bigint {
  if (numerator < 0n) return -divide(-numerator, denominator);
  const quotient = numerator / denominator;
  return 2n * (numerator % denominator) + (quotient & 1n) > denominator ? quotient + 1n : quotient;
}

const abs = (value: bigint): bigint => (value < 0n ? -value : value);
