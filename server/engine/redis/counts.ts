import type { Bytes } from '../bytes.ts';
import { type Call, type CommandCall, RESERVED_PREFIX } from '../engine.ts';
import { type Reply, ReplyError } from '../reply.ts';
import type { Topics } from '../topics.ts';
import type { Subscriptions } from './subscriptions.ts';

export type Correction = (reply: Reply) => Reply;

export const countsSubscribers = (call: Call): call is CommandCall =>
  !call.step && (call.command.name === 'PUBLISH' || call.command.name === 'PUBSUB');

/**
 * Redis counts this gateway once per name, however many sockets stand behind it. This gives what to do
 * to the reply so that it counts the sockets, as they are when the call is sent.
 */
export function countCorrectionFor(call: Call, subscriptions: Subscriptions): Correction | undefined {
  if (!countsSubscribers(call)) return undefined;
  const { topics, isLive } = subscriptions;
  if (call.command.name === 'PUBLISH') return isLive ? correctPublish(call.args[0], topics) : undefined;
  switch (call.args[0].toUpperCase()) {
    case 'NUMSUB': {
      const sockets = call.args.slice(1).map((channel) => topics.count('channel', channel));
      return ifList((reply) => reply.map((item, at) => recount(item, Math.min(sockets[at >> 1], 1), sockets[at >> 1])));
    }
    case 'CHANNELS':
      return ifList((reply) => reply.filter((channel) => !(channel as Bytes).startsWith(RESERVED_PREFIX)));
    default:
      return undefined;
  }
}

function correctPublish(channel: Bytes, topics: Topics): Correction | undefined {
  try {
    const patterns = topics.patternsFor(channel);
    const subscriptions = Math.min(topics.count('channel', channel), 1) + patterns.length;
    const sockets = topics.receivers(channel, patterns);
    return sockets === subscriptions ? undefined : (reply) => recount(reply, subscriptions, sockets);
  } catch (error) {
    // A match that is too costly to make here leaves Redis's own count.
    if (error instanceof ReplyError) return undefined;
    throw error;
  }
}

const recount = (reply: Reply, subscriptions: number, sockets: number): Reply =>
  typeof reply === 'number' ? Math.max(0, reply - subscriptions) + sockets : reply;

const ifList =
  (correct: (reply: Reply[]) => Reply): Correction =>
  (reply) =>
    Array.isArray(reply) ? correct(reply) : reply;
