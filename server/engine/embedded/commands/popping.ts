import type { Bytes } from '../../bytes.ts';
import { type Reply, syntaxError } from '../../reply.ts';
import type { Collection, CollectionType, Effect } from '../collections/collection.ts';
import { Blocked, type Handler } from '../handler.ts';
import type { Keyspace } from '../keyspace.ts';
import { MAX_INT64, refusal, toAtLeast, toDouble } from './numbers.ts';
import { oneOf } from './options.ts';

// Taking from the first of several keys that has anything, which lists and sorted sets do alike.

/** A kind of collection that can be taken from at either end. */
export interface Poppable<Items extends Collection, End extends string> {
  readonly type: CollectionType<Items>;
  /** The command that replays a pop from each end. */
  readonly ends: { readonly [end in End]: Effect[0] };
  take(items: Items, end: End, count: number): Reply[];
}

export function checkTimeout(ms: number): number {
  if (ms < 0) throw refusal('timeout is negative');
  if (ms > MAX_INT64) throw refusal('timeout is out of range');
  return ms;
}

export const toTimeoutMs = (seconds: Bytes): number =>
  checkTimeout(Math.ceil(toDouble(seconds, 'timeout is not a float or out of range') * 1000));

function popFirst<Items extends Collection, End extends string>(
  keyspace: Keyspace,
  kind: Poppable<Items, End>,
  { keys, end, count }: { keys: Bytes[]; end: End; count: number },
): [key: Bytes, taken: Reply[]] | null {
  const key = keys.find((candidate) => keyspace.read(candidate, kind.type));
  if (key === undefined) return null;
  const taken = kind.take(keyspace.edit(key, kind.type), end, count);
  keyspace.recordAs([kind.ends[end], key, String(taken.length)]);
  return [key, taken];
}

/** Reads `numkeys key [key ...] end [COUNT count]`. */
function readMultiPop<End extends string>(
  ends: { readonly [end in End]: unknown },
  [keyCountText, ...rest]: Bytes[],
): { keys: Bytes[]; end: End; count: number } {
  const keys = rest.splice(0, toAtLeast(1, keyCountText, 'numkeys should be greater than 0'));
  const end = oneOf(Object.keys(ends) as End[], rest[0]);
  if (rest.length === 1) return { keys, end, count: 1 };
  if (rest.length === 2 || rest[1].toUpperCase() !== 'COUNT') throw syntaxError();
  const count = toAtLeast(1, rest[2], 'count should be greater than 0');
  if (rest.length > 3) throw syntaxError();
  return { keys, end, count };
}

export const multiPop =
  <Items extends Collection, End extends string>(kind: Poppable<Items, End>): Handler =>
  (keyspace, args) =>
    popFirst(keyspace, kind, readMultiPop(kind.ends, args));

export const blockingMultiPop =
  <Items extends Collection, End extends string>(kind: Poppable<Items, End>): Handler =>
  (keyspace, args) => {
    const pop = readMultiPop(kind.ends, args.slice(1));
    const timeoutMs = toTimeoutMs(args[0]);
    return popFirst(keyspace, kind, pop) ?? new Blocked(pop.keys, kind.type, timeoutMs, () => args);
  };

export const blockingPop =
  <Items extends Collection, End extends string>(kind: Poppable<Items, End>, end: NoInfer<End>): Handler =>
  (keyspace, args) => {
    const keys = args.slice(0, -1);
    const timeoutMs = toTimeoutMs(args[keys.length]);
    const popped = popFirst(keyspace, kind, { keys, end, count: 1 });
    return popped?.flat(2) ?? new Blocked(keys, kind.type, timeoutMs, () => args);
  };
