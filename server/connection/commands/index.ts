import type { gatewayCommands } from '../../../shared/commands/index.ts';
import { type Command, indexHandlers } from '../../engine/command.ts';
import type { GatewayHandler, GatewayHandlers } from '../handler.ts';
import { connectionHandlers } from './connection.ts';
import { feedHandlers, presenceHandlers } from './feeds.ts';
import { namedScriptHandlers } from './scripts.ts';
import { serverHandlers } from './server.ts';
import { subscriptionHandlers } from './subscriptions.ts';
import { transactionHandlers } from './transactions.ts';

const handlers = indexHandlers<GatewayHandler | undefined>({
  ...transactionHandlers(handlerFor),
  ...subscriptionHandlers,
  ...feedHandlers,
  ...presenceHandlers,
  ...namedScriptHandlers,
  ...connectionHandlers,
  ...serverHandlers,
} satisfies GatewayHandlers<typeof gatewayCommands>);

/** An engine's command has none. */
export function handlerFor(command: Command): GatewayHandler | undefined {
  return handlers[command.index];
}
