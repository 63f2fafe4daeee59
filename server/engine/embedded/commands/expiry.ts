import type { Bytes } from '../../bytes.ts';
import type { ReplyError } from '../../reply.ts';
import type { Handler } from '../handler.ts';
import type { Keyspace } from '../keyspace.ts';
import { fitsInt64, refusal, toInt64 } from './numbers.ts';

/** The four ways to state a time, by the names that `SET` gives them. */
export type TimeForm = 'EX' | 'PX' | 'EXAT' | 'PXAT';

const unitMs = (form: TimeForm): number => (form === 'EX' || form === 'EXAT' ? 1000 : 1);
const originOf = (keyspace: Keyspace, form: TimeForm): number => (form === 'EX' || form === 'PX' ? keyspace.now : 0);

const invalidTime = (command: string): ReplyError => refusal(`invalid expire time in '${command}' command`);

function toUnixMs(keyspace: Keyspace, form: TimeForm, text: Bytes, command: string): number {
  const ms = BigInt(toInt64(text)) * BigInt(unitMs(form));
  const at = ms + BigInt(originOf(keyspace, form));
  if (!fitsInt64(ms) || !fitsInt64(at)) throw invalidTime(command);
  return Math.min(Number(at), Number.MAX_SAFE_INTEGER);
}

/** The string commands, unlike `EXPIRE`, refuse a time that is not positive. */
export function toStringExpiry(keyspace: Keyspace, form: TimeForm, text: Bytes, command: string): number {
  if (toInt64(text) <= 0) throw invalidTime(command);
  return toUnixMs(keyspace, form, text, command);
}

export function expireAt(keyspace: Keyspace, key: Bytes, at: number): void {
  if (at <= keyspace.now) {
    keyspace.delete(key);
    keyspace.recordAs(['DEL', key]);
  } else {
    keyspace.setExpiry(key, at);
    keyspace.recordAs(['PEXPIREAT', key, String(at)]);
  }
}

export function persist(keyspace: Keyspace, key: Bytes): boolean {
  if (!keyspace.has(key) || keyspace.expiresAt(key) === undefined) return false;
  keyspace.setExpiry(key, undefined);
  return true;
}

const conditions: { readonly [word: string]: (current: number, at: number) => boolean } = {
  NX: (current) => current === Infinity,
  XX: (current) => current !== Infinity,
  GT: (current, at) => at > current,
  LT: (current, at) => at < current,
};

function readConditions(options: Bytes[]): string[] {
  const unknown = options.find((option) => !conditions[option.toUpperCase()]);
  if (unknown !== undefined) throw refusal(`Unsupported option ${unknown}`);
  const words = new Set(options.map((option) => option.toUpperCase()));
  if (words.has('NX') && words.size > 1)
    throw refusal('NX and XX, GT or LT options at the same time are not compatible');
  if (words.has('GT') && words.has('LT')) throw refusal('GT and LT options at the same time are not compatible');
  return [...words];
}

export const expire =
  (form: TimeForm, command: string): Handler =>
  (keyspace, [key, time, ...options]) => {
    const words = readConditions(options);
    const at = toUnixMs(keyspace, form, time, command);
    if (!keyspace.has(key)) return 0;
    const current = keyspace.expiresAt(key) ?? Infinity;
    if (!words.every((word) => conditions[word](current, at))) return 0;
    expireAt(keyspace, key, at);
    return 1;
  };

export const reportExpiry =
  (form: TimeForm): Handler =>
  (keyspace, [key]) => {
    if (!keyspace.has(key)) return -2;
    const at = keyspace.expiresAt(key);
    return at === undefined ? -1 : Math.round((at - originOf(keyspace, form)) / unitMs(form));
  };
