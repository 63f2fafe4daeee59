import type { stringCommands } from '../../../../shared/commands/strings.ts';
import { type Bytes, toBuffer } from '../../bytes.ts';
import { arityError, OK, type Reply } from '../../reply.ts';
import type { Handler, Handlers } from '../handler.ts';
import type { Keyspace } from '../keyspace.ts';
import { checkRepeats, checkStringLength } from './bounds.ts';
import { expireAt, persist, type TimeForm, toStringExpiry } from './expiry.ts';
import { longestCommonSubsequence } from './lcs.ts';
import { addLongDoubles, toLongDouble } from './long-double.ts';
import { addInt64, type Int64, MIN_INT64, refusal, spanOf, toInt64, toInteger } from './numbers.ts';
import { agree, readOptions } from './options.ts';

interface StringOptions {
  condition?: 'NX' | 'XX';
  returnsOld?: true;
  expiry?: TimeForm | 'KEEPTTL' | 'PERSIST';
  time?: Bytes;
}

function readStringOptions(args: Bytes[], command: 'set' | 'getex'): StringOptions {
  const options: StringOptions = {};
  const isSet = command === 'set';
  const condition = (word: 'NX' | 'XX') => (): void => {
    options.condition = agree(options.condition, word);
  };
  const expiry =
    (word: NonNullable<StringOptions['expiry']>) =>
    (value: () => Bytes): void => {
      options.expiry = agree(options.expiry, word);
      if (word !== 'KEEPTTL' && word !== 'PERSIST') options.time = value();
    };
  readOptions(args, isSet ? 2 : 1, {
    NX: isSet && condition('NX'),
    XX: isSet && condition('XX'),
    GET: isSet && (() => Object.assign(options, { returnsOld: true })),
    KEEPTTL: isSet && expiry('KEEPTTL'),
    PERSIST: !isSet && expiry('PERSIST'),
    EX: expiry('EX'),
    PX: expiry('PX'),
    EXAT: expiry('EXAT'),
    PXAT: expiry('PXAT'),
  });
  return options;
}

const expiryOf = (keyspace: Keyspace, { expiry, time }: StringOptions, command: string): number | undefined =>
  time === undefined ? undefined : toStringExpiry(keyspace, expiry as TimeForm, time, command);

function set(keyspace: Keyspace, key: Bytes, value: Bytes, options: StringOptions, command: string): Reply {
  const at = expiryOf(keyspace, options, command);
  const old = options.returnsOld ? (keyspace.string(key) ?? null) : null;
  if (options.condition === (keyspace.has(key) ? 'NX' : 'XX')) return old;
  if (options.expiry === 'KEEPTTL') keyspace.replace(key, value);
  else keyspace.set(key, value);
  if (at !== undefined) {
    keyspace.setExpiry(key, at);
    keyspace.recordAs(['SET', key, value, 'PXAT', String(at)]);
  }
  return options.returnsOld ? old : OK;
}

function setPairs(keyspace: Keyspace, args: Bytes[]): void {
  for (let index = 0; index < args.length; index += 2) keyspace.set(args[index], args[index + 1]);
}

function increment(keyspace: Keyspace, key: Bytes, amount: Int64): Int64 {
  const sum = addInt64(toInt64(keyspace.string(key) ?? '0'), amount);
  keyspace.replace(key, String(sum));
  return sum;
}

/**
 * V8 joins strings by linking them, at some 50 bytes a link. Copying the whole each time it has grown
 * by about a hundredth keeps the links few and appending constant in amortised time.
 */
function append(value: Bytes, suffix: Bytes): Bytes {
  const joined = value + suffix;
  const shift = Math.max(0, 24 - Math.clz32(joined.length));
  return value.length >> shift === joined.length >> shift ? joined : toBuffer(joined).toString('latin1');
}

const getRange: Handler = (keyspace, [key, startText, endText]) => {
  const [start, end] = [toInteger(startText), toInteger(endText)];
  const value = keyspace.string(key) ?? '';
  if (start < 0 && start > end) return '';
  // Unlike the ranges of lists, an end before the first byte still means the first byte.
  return value.slice(...spanOf(start, Math.max(end, -value.length), value.length));
};

export const stringHandlers = {
  GET: (keyspace, args) => keyspace.string(args[0]) ?? null,

  SET(keyspace, args) {
    if (args.length > 2) return set(keyspace, args[0], args[1], readStringOptions(args, 'set'), 'set');
    keyspace.set(args[0], args[1]);
    return OK;
  },

  SETNX: (keyspace, [key, value]) => (set(keyspace, key, value, { condition: 'NX' }, 'setnx') ? 1 : 0),
  SETEX: (keyspace, [key, time, value]) => set(keyspace, key, value, { expiry: 'EX', time }, 'setex'),
  PSETEX: (keyspace, [key, time, value]) => set(keyspace, key, value, { expiry: 'PX', time }, 'psetex'),
  GETSET: (keyspace, [key, value]) => set(keyspace, key, value, { returnsOld: true }, 'getset'),

  GETDEL(keyspace, [key]) {
    const value = keyspace.string(key);
    keyspace.delete(key);
    return value ?? null;
  },

  GETEX(keyspace, args) {
    const [key] = args;
    const options = readStringOptions(args, 'getex');
    const value = keyspace.string(key);
    if (value === undefined) return null;
    const at = expiryOf(keyspace, options, 'getex');
    if (at !== undefined) expireAt(keyspace, key, at);
    else if (options.expiry === 'PERSIST') persist(keyspace, key);
    return value;
  },

  MGET(keyspace, keys) {
    const values = keys.map((key) => keyspace.value(key)).map((value) => (typeof value === 'string' ? value : null));
    checkRepeats(keys, values);
    return values;
  },

  MSET(keyspace, args) {
    if (args.length % 2 !== 0) throw arityError('mset');
    setPairs(keyspace, args);
    return OK;
  },

  MSETNX(keyspace, args) {
    if (args.length % 2 !== 0) throw arityError('msetnx');
    if (args.some((key, index) => index % 2 === 0 && keyspace.has(key))) return 0;
    setPairs(keyspace, args);
    return 1;
  },

  APPEND(keyspace, [key, suffix]) {
    const value = keyspace.string(key) ?? '';
    checkStringLength(value.length + suffix.length);
    keyspace.replace(key, append(value, suffix));
    return value.length + suffix.length;
  },

  STRLEN: (keyspace, [key]) => keyspace.string(key)?.length ?? 0,
  GETRANGE: getRange,
  SUBSTR: getRange,

  SETRANGE(keyspace, [key, offsetText, patch]) {
    const offset = toInteger(offsetText);
    if (offset < 0) throw refusal('offset is out of range');
    const value = keyspace.string(key) ?? '';
    if (patch === '') return value.length;
    checkStringLength(offset + patch.length);
    const patched = Buffer.alloc(Math.max(value.length, offset + patch.length));
    patched.write(value, 'latin1');
    patched.write(patch, offset, 'latin1');
    keyspace.replace(key, patched.toString('latin1'));
    return patched.length;
  },

  INCR: (keyspace, args) => increment(keyspace, args[0], 1),
  DECR: (keyspace, args) => increment(keyspace, args[0], -1),
  INCRBY: (keyspace, [key, amount]) => increment(keyspace, key, toInt64(amount)),

  DECRBY(keyspace, [key, amountText]) {
    const amount = toInt64(amountText);
    if (amount === MIN_INT64) throw refusal('decrement would overflow');
    return increment(keyspace, key, -amount);
  },

  INCRBYFLOAT(keyspace, [key, amount]) {
    const sum = addLongDoubles(toLongDouble(keyspace.string(key) ?? '0'), toLongDouble(amount));
    keyspace.replace(key, sum);
    return sum;
  },

  LCS: longestCommonSubsequence,
} satisfies Handlers<typeof stringCommands>;
