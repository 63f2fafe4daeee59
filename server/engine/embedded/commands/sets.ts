import type { setCommands } from '../../../../shared/commands/sets.ts';
import type { Bytes } from '../../bytes.ts';
import { syntaxError } from '../../reply.ts';
import { MemberSet } from '../collections/member-set.ts';
import type { Handler, Handlers } from '../handler.ts';
import type { Keyspace } from '../keyspace.ts';
import {
  countItems,
  deleteItems,
  hasItem,
  listNames,
  pickDistinct,
  pickItems,
  scanItems,
  store,
} from './named-items.ts';
import { refusal, toAtLeast, toCount } from './numbers.ts';
import { readOptions } from './options.ts';
import { difference, intersection, type Operand, type Operation, toCardinalityLimit, union } from './set-algebra.ts';

const setsAt = (keyspace: Keyspace, keys: Bytes[]): Operand[] => keys.map((key) => keyspace.read(key, MemberSet));

const combine =
  (operation: Operation): Handler =>
  (keyspace, keys) =>
    operation(setsAt(keyspace, keys));

const combineAndStore =
  (operation: Operation): Handler =>
  (keyspace, [destination, ...keys]) =>
    store(keyspace, destination, MemberSet.of(operation(setsAt(keyspace, keys))));

export const setHandlers = {
  SADD(keyspace, [key, ...members]) {
    const set = keyspace.edit(key, MemberSet);
    return members.filter((member) => set.add(member)).length;
  },

  SREM: deleteItems(MemberSet),
  SMEMBERS: listNames(MemberSet),
  SISMEMBER: hasItem(MemberSet),

  SMISMEMBER(keyspace, [key, ...members]) {
    const set = keyspace.read(key, MemberSet);
    return members.map((member) => (set?.has(member) ? 1 : 0));
  },

  SCARD: countItems(MemberSet),

  SMOVE(keyspace, [sourceKey, destinationKey, member]) {
    const source = keyspace.edit(sourceKey, MemberSet);
    if (source.size === 0) return 0;
    const destination = keyspace.edit(destinationKey, MemberSet);
    if (!source.has(member)) return 0;
    if (source !== destination) source.delete(member);
    destination.add(member);
    return 1;
  },

  SPOP(keyspace, [key, ...rest]) {
    if (rest.length > 1) throw syntaxError();
    const count = toCount(rest[0] ?? '1');
    const set = keyspace.edit(key, MemberSet);
    const members = pickDistinct(set, count);
    for (const member of members) set.delete(member);
    keyspace.recordAs(set.isSpent ? ['DEL', key] : ['SREM', key, ...members]);
    return rest.length > 0 ? members : (members[0] ?? null);
  },

  SRANDMEMBER: pickItems(MemberSet),
  SSCAN: scanItems(MemberSet),
  SUNION: combine(union),
  SINTER: combine(intersection),
  SDIFF: combine(difference),
  SUNIONSTORE: combineAndStore(union),
  SINTERSTORE: combineAndStore(intersection),
  SDIFFSTORE: combineAndStore(difference),

  SINTERCARD(keyspace, [keyCountText, ...rest]) {
    const keyCount = toAtLeast(1, keyCountText, 'numkeys should be greater than 0');
    if (keyCount > rest.length) throw refusal("Number of keys can't be greater than number of args");
    let limit = Infinity;
    readOptions(rest, keyCount, { LIMIT: (value) => (limit = toCardinalityLimit(value())) });
    return intersection(setsAt(keyspace, rest.slice(0, keyCount)), limit).length;
  },
} satisfies Handlers<typeof setCommands>;
