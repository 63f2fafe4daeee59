import type { sortedSetCommands } from '../../../../shared/commands/sorted-sets.ts';
import type { Bytes } from '../../bytes.ts';
import { formatDouble } from '../../doubles.ts';
import { arityError, type Reply, syntaxError } from '../../reply.ts';
import { precedes, type Scored, SortedSet } from '../collections/sorted-set.ts';
import type { Handler, Handlers } from '../handler.ts';
import type { Keyspace } from '../keyspace.ts';
import { countItems, deleteItems, pickItems, scanItems } from './named-items.ts';
import { refusal, toCount, toDouble } from './numbers.ts';
import { oneOf } from './options.ts';
import { blockingMultiPop, blockingPop, multiPop, type Poppable } from './popping.ts';
import { difference, intersection, union } from './set-algebra.ts';
import { countIntersection, readCombined, storeCombined } from './sorted-set-algebra.ts';
import { countRange, readRange, removeRange, storeRange } from './sorted-set-ranges.ts';

type End = 'MIN' | 'MAX';

const scores = { option: 'WITHSCORES', format: ({ score }: Scored): Bytes => formatDouble(score) };

const sortedSets: Poppable<SortedSet, End> = {
  type: SortedSet,
  ends: { MIN: 'ZPOPMIN', MAX: 'ZPOPMAX' },
  take(set, end, count) {
    const items = end === 'MIN' ? set.cut(0, count) : set.cut(Math.max(0, set.size - count), set.size).reverse();
    return items.map((item) => [item.member, scores.format(item)]);
  },
};

const ADD_FLAG = /^(?:NX|XX|GT|LT|CH|INCR)$/i;

function add(keyspace: Keyspace, args: Bytes[], isIncrement: boolean): Reply {
  if (args.length === 3 && !isIncrement && !ADD_FLAG.test(args[1])) {
    const item = { member: args[2], score: toDouble(args[1]) };
    return keyspace.edit(args[0], SortedSet).set(item) ? 1 : 0;
  }
  const flags = { NX: false, XX: false, GT: false, LT: false, CH: false, INCR: isIncrement };
  let first = 1;
  while (first < args.length && ADD_FLAG.test(args[first]))
    flags[args[first++].toUpperCase() as keyof typeof flags] = true;
  const { NX, XX, GT, LT, CH, INCR } = flags;
  const pairs = (args.length - first) / 2;
  if (pairs === 0 || !Number.isInteger(pairs)) throw syntaxError();
  if (NX && XX) throw refusal('XX and NX options at the same time are not compatible');
  if ((NX && (GT || LT)) || (GT && LT)) throw refusal('GT, LT, and/or NX options at the same time are not compatible');
  if (INCR && pairs > 1) throw refusal('INCR option supports a single increment-element pair');
  const items: Scored[] = [];
  for (let index = first; index < args.length; index += 2) {
    items.push({ member: args[index + 1], score: toDouble(args[index]) });
  }

  const set = keyspace.edit(args[0], SortedSet);
  let count = 0;
  for (const given of items) {
    const old = set.get(given.member);
    if (old ? NX : XX) continue;
    const item = INCR && old ? { member: old.member, score: old.score + given.score } : given;
    if (Number.isNaN(item.score)) throw refusal('resulting score is not a number (NaN)');
    if (old && ((GT && item.score <= old.score) || (LT && item.score >= old.score))) continue;
    if (item.score !== old?.score) {
      set.set(item);
      if (CH || !old) count++;
    }
    if (INCR) return scores.format(item);
  }
  return INCR ? null : count;
}

function scoreOf(set: SortedSet | undefined, member: Bytes): Bytes | null {
  const item = set?.get(member);
  return item ? scores.format(item) : null;
}

const rank =
  (command: 'zrank' | 'zrevrank'): Handler =>
  (keyspace, [key, member, ...options]) => {
    if (options.length > 1) throw arityError(command);
    const withScore = options.length > 0 && oneOf(['WITHSCORE'], options[0]);
    const set = keyspace.read(key, SortedSet);
    const item = set?.get(member);
    if (!set || !item) return null;
    const below = set.countWhile((other) => precedes(other, item));
    const place = command === 'zrank' ? below : set.size - 1 - below;
    return withScore ? [place, scores.format(item)] : place;
  };

const pop =
  (end: End): Handler =>
  (keyspace, [key, ...rest]) => {
    if (rest.length > 1) throw syntaxError();
    const count = toCount(rest[0] ?? '1');
    return sortedSets.take(keyspace.edit(key, SortedSet), end, count).flat();
  };

export const sortedSetHandlers = {
  ZADD: (keyspace, args) => add(keyspace, args, false),
  ZINCRBY: (keyspace, args) => add(keyspace, args, true),
  ZREM: deleteItems(SortedSet),
  ZCARD: countItems(SortedSet),
  ZSCORE: (keyspace, [key, member]) => scoreOf(keyspace.read(key, SortedSet), member),

  ZMSCORE(keyspace, [key, ...members]) {
    const set = keyspace.read(key, SortedSet);
    return members.map((member) => scoreOf(set, member));
  },

  ZRANK: rank('zrank'),
  ZREVRANK: rank('zrevrank'),
  ZCOUNT: countRange('score'),
  ZLEXCOUNT: countRange('name'),
  ZRANGE: readRange({}),
  ZRANGESTORE: storeRange,
  ZREVRANGE: readRange({ measure: 'rank', isReversed: true }),
  ZRANGEBYSCORE: readRange({ measure: 'score', isReversed: false }),
  ZREVRANGEBYSCORE: readRange({ measure: 'score', isReversed: true }),
  ZRANGEBYLEX: readRange({ measure: 'name', isReversed: false }),
  ZREVRANGEBYLEX: readRange({ measure: 'name', isReversed: true }),
  ZREMRANGEBYRANK: removeRange('rank'),
  ZREMRANGEBYSCORE: removeRange('score'),
  ZREMRANGEBYLEX: removeRange('name'),
  ZPOPMIN: pop('MIN'),
  ZPOPMAX: pop('MAX'),
  ZMPOP: multiPop(sortedSets),
  BZPOPMIN: blockingPop(sortedSets, 'MIN'),
  BZPOPMAX: blockingPop(sortedSets, 'MAX'),
  BZMPOP: blockingMultiPop(sortedSets),
  ZRANDMEMBER: pickItems(SortedSet, scores),
  ZSCAN: scanItems(SortedSet, scores),
  ZUNION: readCombined(union, 'zunion'),
  ZINTER: readCombined(intersection, 'zinter'),
  ZDIFF: readCombined(difference, 'zdiff'),
  ZUNIONSTORE: storeCombined(union, 'zunionstore'),
  ZINTERSTORE: storeCombined(intersection, 'zinterstore'),
  ZDIFFSTORE: storeCombined(difference, 'zdiffstore'),
  ZINTERCARD: countIntersection,
} satisfies Handlers<typeof sortedSetCommands>;
