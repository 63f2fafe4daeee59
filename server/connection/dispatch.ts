import type { CommandName } from '../../shared/commands/index.ts';
import { namesAt } from '../../shared/commands/row.ts';
import { heldBytes } from '../access/grants.ts';
import { findCommand, resolveCommand } from '../engine/command.ts';
import { type Answer, andThen, ReplyError } from '../engine/reply.ts';
import { block } from './blocking.ts';
import type { KnownRequest, Request } from './client.ts';
import { handlerFor } from './commands/index.ts';
import type { Connection } from './connection.ts';
import { caught } from './handler.ts';
import { finishPlan, passesThrough, planFor } from './plans.ts';

const ALLOWED_WHILE_SUBSCRIBED: readonly CommandName[] = [
  'SUBSCRIBE',
  'UNSUBSCRIBE',
  'PSUBSCRIBE',
  'PUNSUBSCRIBE',
  'PING',
  'QUIT',
  'RESET',
];

/** Takes one request through every check, and then queues or runs it. */
export function dispatch(connection: Connection, request: Request): Answer {
  const command = request.flaw ?? resolveCommand(request.name, request.args);
  if (command instanceof ReplyError) return refuse(connection, request, command);
  request.command = command;
  const known = request as KnownRequest;
  const refusal = modeRefusal(connection, known) ?? nameRefusal(connection, known) ?? connection.guard.check(known);
  return refusal ? proceedUnless(refusal, connection, known) : proceed(connection, known);
}

function proceedUnless(
  refusal: Promise<ReplyError | undefined> | ReplyError,
  connection: Connection,
  request: KnownRequest,
): Answer {
  return connection.after(refusal, (error) =>
    error ? refuse(connection, request, error) : proceed(connection, request),
  );
}

function proceed(connection: Connection, request: KnownRequest): Answer {
  const { transaction } = connection;
  if (transaction?.queue || !passesThrough(request)) return handle(connection, request);
  if (request.command.blocks) return holdingRefusal(connection, request) ?? block(connection, request);
  if (request.command.publishes) connection.responses.holdPushes();
  const answer = connection.session.run(request);
  if (answer instanceof Promise && !request.command.writes && !request.command.publishes)
    connection.guard.pace.awaitRead(answer);
  return answer;
}

function handle(connection: Connection, request: KnownRequest): Answer {
  const { transaction, responses, session } = connection;
  const handler = handlerFor(request.command);
  if (handler?.act) {
    if (transaction?.queue && handler.inMulti === 'refused') {
      return refuse(connection, request, new ReplyError('ERR', 'Command not allowed inside a transaction'));
    }
    return holdingRefusal(connection, request) ?? caught(() => handler.act(connection, request.args, request));
  }
  if (transaction?.queue) {
    const refusal = connection.guard.holdingRefusal(request.bytes);
    return refusal ? refuse(connection, request, refusal) : transaction.add(request, transaction.queue);
  }
  return connection.after(planFor(connection, request, handler), (plan) => {
    if (plan instanceof ReplyError) return plan;
    if (request.command.publishes) responses.holdPushes();
    return andThen(plan.call ? session.run(plan.call) : null, (reply) => finishPlan(plan, reply));
  });
}

/** A refusal dooms the transaction that the request was meant to be part of, so that none half-happens. */
function refuse(connection: Connection, request: Request, error: ReplyError): ReplyError {
  const name = findCommand(request.name)?.name;
  if (name === 'EXEC' && !request.flaw && error.code !== 'NOAUTH') {
    connection.endTransaction();
    return new ReplyError('EXECABORT', `Transaction discarded because of: ${error.message}`);
  }
  // As in Redis, a WATCH of no keys, or one in subscribed mode, is a mere error.
  const isLostWatch = name === 'WATCH' && error.code !== 'ERR';
  if (connection.transaction?.queue || isLostWatch) connection.beginTransaction().isDoomed = true;
  return error;
}

/** For a command that keeps the names it is given, as subscribing, watching and blocking do. */
function holdingRefusal(connection: Connection, request: KnownRequest): ReplyError | undefined {
  const { access } = request.command;
  if (typeof access === 'string') return undefined;
  const bytes = namesAt(access[0].at, request.args).reduce((sum, name) => sum + heldBytes(name), 0);
  const refusal = connection.guard.holdingRefusal(bytes);
  return refusal && refuse(connection, request, refusal);
}

function modeRefusal({ protocol, subscriptions }: Connection, { command }: KnownRequest): ReplyError | undefined {
  if (protocol === 3 || subscriptions.count === 0 || ALLOWED_WHILE_SUBSCRIBED.includes(command.name)) return undefined;
  return new ReplyError(
    'ERR',
    `Can't execute '${command.name.toLowerCase()}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context`,
  );
}

function nameRefusal({ services }: Connection, { command, args }: KnownRequest): ReplyError | undefined {
  const { maxNameBytes } = services.limits;
  if (!args.some((arg) => arg.length > maxNameBytes) || typeof command.access === 'string') return undefined;
  const isTooLong = command.access.some(({ at }) => namesAt(at, args).some((name) => name.length > maxNameBytes));
  return isTooLong
    ? new ReplyError('LIMIT', `a key, channel or feed name may be at most ${maxNameBytes} bytes long`)
    : undefined;
}
