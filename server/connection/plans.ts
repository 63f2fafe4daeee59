import { scriptCommands } from '../../shared/commands/scripts.ts';
import { indexHandlers } from '../engine/command.ts';
import { andThen, type Eventually, type Reply, ReplyError } from '../engine/reply.ts';
import type { KnownRequest } from './client.ts';
import type { Connection } from './connection.ts';
import { caught, type GatewayHandler, type Plan } from './handler.ts';

const needsScripting = indexHandlers<unknown>(scriptCommands).map(Boolean);

/** Whether the engine takes this command just as it came. */
export const passesThrough = ({ command }: KnownRequest): boolean => command.onEngine && !needsScripting[command.index];

export function planFor(
  connection: Connection,
  request: KnownRequest,
  handler: GatewayHandler | undefined,
): Eventually<Plan | ReplyError> {
  if (passesThrough(request)) return { call: request };
  if (!handler || handler.act) return andThen(connection.services.engine.loadScripting(), () => ({ call: request }));
  try {
    return handler.plan(connection, request.args);
  } catch (error) {
    if (error instanceof ReplyError) return { finish: () => error };
    throw error;
  }
}

export const finishPlan = ({ finish }: Plan, reply: Reply): Reply => (finish ? caught(() => finish(reply)) : reply);
