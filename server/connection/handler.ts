import type { Bytes } from '../engine/bytes.ts';
import type { Call } from '../engine/engine.ts';
import { type Answer, type Eventually, type Reply, ReplyError } from '../engine/reply.ts';
import type { KnownRequest } from './client.ts';
import type { Connection } from './connection.ts';

/** How to answer a command, in a form that can run by itself or as part of a transaction. */
export interface Plan {
  /** The engine's part, if it has one. */
  readonly call?: Call;
  /** Turns the engine's reply, which may be an error, into the command's. It may throw a `ReplyError`. */
  readonly finish?: (reply: Reply) => Reply;
}

/**
 * Called when the command is about to run, which in a transaction is at `EXEC`. To *return* an error
 * refuses the command, and so its whole transaction. To *throw* one before any waiting, as for bad
 * syntax, fails this command alone.
 */
export type Planner = (connection: Connection, args: Bytes[]) => Eventually<Plan | ReplyError>;

/** Changes the connection's own state, so it cannot be queued. It may throw a `ReplyError` before any waiting. */
export type Action = (connection: Connection, args: Bytes[], request: KnownRequest) => Answer;

export type GatewayHandler =
  { readonly plan: Planner; readonly act?: undefined } | { readonly act: Action; readonly inMulti: 'runs' | 'refused' };

export type GatewayHandlers<Table> = { readonly [Name in keyof Table]: GatewayHandler };

export const planned = (plan: Planner): GatewayHandler => ({ plan });

/** A command that the gateway answers from what it knows. */
export const local = (answer: (connection: Connection, args: Bytes[]) => Reply): GatewayHandler =>
  planned((connection, args) => ({ finish: () => answer(connection, args) }));

/** A command that runs at once, even inside `MULTI`. */
export const control = (act: Action): GatewayHandler => ({ act, inMulti: 'runs' });

/** A command that runs with no other request under way, and is refused inside `MULTI`. */
export const solo = (act: Action): GatewayHandler => ({
  act: (connection, args, request) => connection.flow.alone(() => caught(() => act(connection, args, request))),
  inMulti: 'refused',
});

export function caught<T>(action: () => T): T | ReplyError {
  try {
    return action();
  } catch (error) {
    if (error instanceof ReplyError) return error;
    throw error;
  }
}
