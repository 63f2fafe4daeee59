import type { listCommands } from '../../../../shared/commands/lists.ts';
import type { Bytes } from '../../bytes.ts';
import { arityError, OK } from '../../reply.ts';
import { type End, List } from '../collections/list.ts';
import { Blocked, type Handler, type Handlers } from '../handler.ts';
import type { Keyspace } from '../keyspace.ts';
import { countItems } from './named-items.ts';
import { refusal, spanOf, toAtLeast, toCount, toInteger } from './numbers.ts';
import { oneOf, readOptions } from './options.ts';
import { blockingMultiPop, blockingPop, multiPop, type Poppable, toTimeoutMs } from './popping.ts';

const lists: Poppable<List, End> = {
  type: List,
  ends: { LEFT: 'LPOP', RIGHT: 'RPOP' },
  take: (list, end, count) => list.take(end, count),
};

const toEnd = (text: Bytes): End => oneOf(['LEFT', 'RIGHT'], text);

function push(keyspace: Keyspace, args: Bytes[], end: End): number {
  const list = keyspace.edit(args[0], List);
  for (let index = 1; index < args.length; index++) list.push(end, args[index]);
  return list.size;
}

const pop =
  (end: End): Handler =>
  (keyspace, args) => {
    if (args.length > 2) throw arityError(lists.ends[end]);
    const count = args.length > 1 ? toCount(args[1]) : undefined;
    const list = keyspace.edit(args[0], List);
    if (list.size === 0) return null;
    return count === undefined ? list.pop(end) : list.take(end, count);
  };

function move(keyspace: Keyspace, [sourceKey, destinationKey]: Bytes[], from: End, to: End): Bytes | null {
  const source = keyspace.edit(sourceKey, List);
  if (source.size === 0) return null;
  const destination = keyspace.edit(destinationKey, List);
  const item = source.pop(from);
  destination.push(to, item);
  keyspace.recordAs(['LMOVE', sourceKey, destinationKey, from, to]);
  return item;
}

function moveOrWait(keyspace: Keyspace, args: Bytes[], from: End, to: End): Bytes | Blocked {
  const timeoutMs = toTimeoutMs(args[args.length - 1]);
  return move(keyspace, args, from, to) ?? new Blocked([args[0]], List, timeoutMs, () => args);
}

function indexIn(list: List, text: Bytes): number | undefined {
  const index = toInteger(text);
  if (index >= list.size || index < -list.size) return undefined;
  return index < 0 ? list.size + index : index;
}

/** The first `count` indexes at which an item stands, looking at no more than `reach` items from one end. */
function find(list: List, item: Bytes, end: End, count: number, reach = Infinity): number[] {
  const indexes: number[] = [];
  for (let step = 0; step < Math.min(list.size, reach) && indexes.length < count; step++) {
    const index = end === 'LEFT' ? step : list.size - 1 - step;
    if (list.at(index) === item) indexes.push(index);
  }
  return indexes;
}

function toRank(text: Bytes): number {
  const rank = toInteger(text);
  if (rank !== 0) return rank;
  throw refusal(
    "RANK can't be zero: use 1 to start from the first match, 2 from the second ... or use negative to start from the end of the list",
  );
}

export const listHandlers = {
  LPUSH: (keyspace, args) => push(keyspace, args, 'LEFT'),
  RPUSH: (keyspace, args) => push(keyspace, args, 'RIGHT'),
  LPUSHX: (keyspace, args) => (keyspace.has(args[0]) ? push(keyspace, args, 'LEFT') : 0),
  RPUSHX: (keyspace, args) => (keyspace.has(args[0]) ? push(keyspace, args, 'RIGHT') : 0),
  LPOP: pop('LEFT'),
  RPOP: pop('RIGHT'),
  LMPOP: multiPop(lists),
  LMOVE: (keyspace, args) => move(keyspace, args, toEnd(args[2]), toEnd(args[3])),
  RPOPLPUSH: (keyspace, args) => move(keyspace, args, 'RIGHT', 'LEFT'),
  BLPOP: blockingPop(lists, 'LEFT'),
  BRPOP: blockingPop(lists, 'RIGHT'),
  BLMPOP: blockingMultiPop(lists),
  BLMOVE: (keyspace, args) => moveOrWait(keyspace, args, toEnd(args[2]), toEnd(args[3])),
  BRPOPLPUSH: (keyspace, args) => moveOrWait(keyspace, args, 'RIGHT', 'LEFT'),
  LLEN: countItems(List),

  LRANGE(keyspace, [key, startText, stopText]) {
    const [start, stop] = [toInteger(startText), toInteger(stopText)];
    const list = keyspace.read(key, List);
    return list?.slice(...spanOf(start, stop, list.size)) ?? [];
  },

  LINDEX(keyspace, [key, indexText]) {
    const list = keyspace.read(key, List);
    if (!list) return null;
    const index = indexIn(list, indexText);
    return index === undefined ? null : list.at(index);
  },

  LPOS(keyspace, [key, item, ...options]) {
    let rank = 1;
    let count: number | undefined;
    let reach = Infinity;
    readOptions(options, 0, {
      RANK: (value) => (rank = toRank(value())),
      COUNT: (value) => (count = toAtLeast(0, value(), "COUNT can't be negative") || Infinity),
      MAXLEN: (value) => (reach = toAtLeast(0, value(), "MAXLEN can't be negative") || Infinity),
    });
    const list = keyspace.read(key, List);
    const skipped = Math.abs(rank) - 1;
    const found = list ? find(list, item, rank > 0 ? 'LEFT' : 'RIGHT', skipped + (count ?? 1), reach) : [];
    return count === undefined ? (found[skipped] ?? null) : found.slice(skipped);
  },

  LSET(keyspace, [key, indexText, item]) {
    const list = keyspace.edit(key, List);
    if (list.size === 0) throw refusal('no such key');
    const index = indexIn(list, indexText);
    if (index === undefined) throw refusal('index out of range');
    list.set(index, item);
    return OK;
  },

  LINSERT(keyspace, [key, sideText, pivot, item]) {
    const side = oneOf(['BEFORE', 'AFTER'], sideText);
    const list = keyspace.edit(key, List);
    if (list.size === 0) return 0;
    const [index] = find(list, pivot, 'LEFT', 1);
    if (index === undefined) return -1;
    list.rewrite('LEFT', side === 'BEFORE' ? index : index + 1, (before) => before.concat(item));
    return list.size;
  },

  LREM(keyspace, [key, countText, item]) {
    const count = toInteger(countText);
    const end = count < 0 ? 'RIGHT' : 'LEFT';
    const list = keyspace.edit(key, List);
    const found = find(list, item, end, Math.abs(count) || Infinity);
    const farthest = found.at(-1);
    if (farthest === undefined) return 0;
    const reach = end === 'LEFT' ? farthest + 1 : list.size - farthest;
    list.rewrite(end, reach, (items) => items.filter((other) => other !== item));
    return found.length;
  },

  LTRIM(keyspace, [key, startText, stopText]) {
    const [start, stop] = [toInteger(startText), toInteger(stopText)];
    const list = keyspace.edit(key, List);
    if (list.size > 0) list.trim(...spanOf(start, stop, list.size));
    return OK;
  },
} satisfies Handlers<typeof listCommands>;
