import type { hashCommands } from '../../../../shared/commands/hashes.ts';
import type { Bytes } from '../../bytes.ts';
import { arityError, OK } from '../../reply.ts';
import { Hash } from '../collections/hash.ts';
import type { Handlers } from '../handler.ts';
import type { Keyspace } from '../keyspace.ts';
import { checkRepeats } from './bounds.ts';
import { addLongDoubles, toLongDouble } from './long-double.ts';
import { countItems, deleteItems, hasItem, listNames, pickItems, scanItems } from './named-items.ts';
import { addInt64, refusal, toInt64 } from './numbers.ts';

const values = { option: 'WITHVALUES', format: (value: Bytes): Bytes => value };

function setFields(keyspace: Keyspace, args: Bytes[], command: string): number {
  if (args.length % 2 === 0) throw arityError(command);
  const hash = keyspace.edit(args[0], Hash);
  let added = 0;
  for (let index = 1; index < args.length; index += 2) if (hash.set(args[index], args[index + 1])) added++;
  return added;
}

export const hashHandlers = {
  HSET: (keyspace, args) => setFields(keyspace, args, 'hset'),

  HMSET(keyspace, args) {
    setFields(keyspace, args, 'hmset');
    return OK;
  },

  HSETNX: (keyspace, args) => (keyspace.read(args[0], Hash)?.has(args[1]) ? 0 : setFields(keyspace, args, 'hsetnx')),
  HGET: (keyspace, [key, field]) => keyspace.read(key, Hash)?.get(field) ?? null,

  HMGET(keyspace, [key, ...fields]) {
    const hash = keyspace.read(key, Hash);
    const found = fields.map((field) => hash?.get(field) ?? null);
    checkRepeats(fields, found);
    return found;
  },

  HGETALL(keyspace, [key]) {
    const reply: Bytes[] = [];
    for (const [field, value] of keyspace.read(key, Hash)?.entries() ?? []) reply.push(field, value);
    return reply;
  },

  HKEYS: listNames(Hash),
  HVALS: (keyspace, [key]) => Array.from(keyspace.read(key, Hash)?.entries() ?? [], ([, value]) => value),
  HDEL: deleteItems(Hash),
  HLEN: countItems(Hash),
  HEXISTS: hasItem(Hash),
  HSTRLEN: (keyspace, [key, field]) => keyspace.read(key, Hash)?.get(field)?.length ?? 0,

  HINCRBY(keyspace, [key, field, amountText]) {
    const amount = toInt64(amountText);
    const hash = keyspace.edit(key, Hash);
    const sum = addInt64(toInt64(hash.get(field) ?? '0', 'hash value is not an integer'), amount);
    hash.set(field, String(sum));
    return sum;
  },

  HINCRBYFLOAT(keyspace, [key, field, amountText]) {
    const amount = toLongDouble(amountText);
    if (amount === 'infinite') throw refusal('value is NaN or Infinity');
    const hash = keyspace.edit(key, Hash);
    const sum = addLongDoubles(toLongDouble(hash.get(field) ?? '0', 'hash value is not a float'), amount);
    hash.set(field, sum);
    return sum;
  },

  HRANDFIELD: pickItems(Hash, values),
  HSCAN: scanItems(Hash, values),
} satisfies Handlers<typeof hashCommands>;
