import type { Bytes } from './bytes.ts';

/** The shortest digits that read back as the same double, laid out as Redis 7.2 lays them out. */
export function formatDouble(value: number): Bytes {
  if (Number.isSafeInteger(value)) return String(value);
  if (!Number.isFinite(value)) return value > 0 ? 'inf' : '-inf';
  if (Number.isInteger(value) && Math.abs(value) <= 2 ** 62) return String(BigInt(value));
  const scientific = value.toExponential();
  const [mantissa, power] = scientific.split('e');
  const digits = mantissa.replace(/\D/g, '');
  const zeros = Number(power) - digits.length + 1;
  if (zeros >= 0) return zeros < 8 ? mantissa.replace('.', '') + '0'.repeat(zeros) : scientific;
  return zeros > -7 || Math.abs(Number(power)) < 4 ? String(value) : scientific;
}
