import type { Pace } from '../access/pace.ts';
import type { CommandCall } from '../engine/engine.ts';
import { type Reply, ReplyError, replyBytes, replyTooLarge } from '../engine/reply.ts';
import type { Request } from './client.ts';

/** What a write has taken out would be lost unsent, so it may pass the limit by this much. */
const TAKEN_ALLOWANCE_BYTES = 16 * 1024 * 1024;
/** No reply is refused that is hardly larger than its refusal. */
const ALWAYS_SENT_BYTES = 1024;

/** Replaces a reply that is too large to encode with an error. A small request can name one large value many times. */
export function limitReply(request: Request, whole: Reply, limit: number, pace?: Pace): Reply {
  if (replyBytes(whole) <= limit) return whole;
  // Gathering it was work too.
  pace?.spendBytes(limit);
  return trim(request, whole, limit);
}

function trim(request: Request, whole: Reply, limit: number): Reply {
  let room = limit;
  const fit = (reply: Reply, { command }: Partial<CommandCall>): Reply => {
    const size = replyBytes(reply);
    const hasTaken = command?.writes && command.name !== 'GETEX';
    if (size > Math.max(room + (hasTaken ? TAKEN_ALLOWANCE_BYTES : 0), ALWAYS_SENT_BYTES)) {
      return command?.writes
        ? new ReplyError('LIMIT', `the command ran, but its reply is over ${limit} bytes`)
        : replyTooLarge(limit);
    }
    room -= size;
    return reply;
  };
  const { queued } = request;
  return queued && Array.isArray(whole) ? whole.map((reply, index) => fit(reply, queued[index])) : fit(whole, request);
}
