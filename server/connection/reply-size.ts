import type { Identity } from '../access/identity.ts';
import type { Pace } from '../access/pace.ts';
import type { Limits } from '../config/limits.ts';
import type { CommandCall } from '../engine/engine.ts';
import { type Reply, ReplyError } from '../engine/reply.ts';
import type { Request } from './client.ts';

/** Half of the longest string that V8 can build. */
const MAX_OPERATOR_REPLY_BYTES = 256 * 1024 * 1024;
/** Stands for the time that an item takes to encode, as well as for its punctuation. */
const ITEM_OVERHEAD_BYTES = 32;

export const replyLimit = (identity: Identity, limits: Limits): number =>
  identity.isOperator ? MAX_OPERATOR_REPLY_BYTES : limits.maxReplyBytes;

/**
 * Replaces a reply that is too large to encode with an error, since a small request can name one
 * large value many times. What a write returns is always sent, or what it took out would be lost.
 */
export function limitReply(request: Request, whole: Reply, limit: number, pace?: Pace): Reply {
  return sizeOf(whole) <= limit ? whole : trim(request, whole, limit, pace);
}

function trim(request: Request, whole: Reply, limit: number, pace?: Pace): Reply {
  let room = limit;
  const fit = (reply: Reply, call: Partial<CommandCall>): Reply => {
    const size = sizeOf(reply);
    if (size > Math.max(room, 1024) && !call.command?.writes) {
      // Gathering it was work too, which is counted once.
      if (room > 0) pace?.spendBytes(room);
      room = 0;
      return new ReplyError('LIMIT', `the reply is over ${limit} bytes; ask for less at a time`);
    }
    room -= size;
    return reply;
  };
  const { queued } = request;
  return queued && Array.isArray(whole) ? whole.map((reply, index) => fit(reply, queued[index])) : fit(whole, request);
}

function sizeOf(reply: Reply): number {
  if (typeof reply === 'string') return ITEM_OVERHEAD_BYTES + reply.length;
  let size = ITEM_OVERHEAD_BYTES;
  if (Array.isArray(reply)) for (const item of reply) size += sizeOf(item);
  return size;
}
