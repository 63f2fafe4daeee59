import type { subscriptionCommands } from '../../../shared/commands/pubsub.ts';
import type { TopicKind } from '../../engine/engine.ts';
import { ReplyError } from '../../engine/reply.ts';
import { type GatewayHandler, type GatewayHandlers, solo } from '../handler.ts';

const changing = (change: 'subscribe' | 'unsubscribe', kind: TopicKind): GatewayHandler =>
  solo(({ client, subscriptions }, names, { command }) =>
    client.pushes
      ? subscriptions[change](kind, names)
      : new ReplyError('ERR', `${command.name} needs a WebSocket or a RESP connection`),
  );

export const subscriptionHandlers = {
  SUBSCRIBE: changing('subscribe', 'channel'),
  UNSUBSCRIBE: changing('unsubscribe', 'channel'),
  PSUBSCRIBE: changing('subscribe', 'pattern'),
  PUNSUBSCRIBE: changing('unsubscribe', 'pattern'),
} satisfies GatewayHandlers<typeof subscriptionCommands>;
