import type { transactionCommands } from '../../../shared/commands/transactions.ts';
import type { Command } from '../../engine/command.ts';
import { type Answer, all, andThen, OK, ReplyError } from '../../engine/reply.ts';
import type { KnownRequest } from '../client.ts';
import type { Connection } from '../connection.ts';
import { control, type GatewayHandler, type GatewayHandlers, type Plan, planned } from '../handler.ts';
import { finishPlan, planFor } from '../plans.ts';

type HandlerLookUp = (command: Command) => GatewayHandler | undefined;

export const transactionHandlers = (handlerFor: HandlerLookUp): GatewayHandlers<typeof transactionCommands> => ({
  MULTI: control((connection) => {
    const transaction = connection.beginTransaction();
    if (transaction.queue) return new ReplyError('ERR', 'MULTI calls can not be nested');
    transaction.queue = [];
    return OK;
  }),

  EXEC: control((connection, _args, request) => {
    const { transaction } = connection;
    const queue = transaction?.queue;
    if (!queue) return new ReplyError('ERR', 'EXEC without MULTI');
    if (transaction.isDoomed) return abort(connection, ' previous errors.');
    request.queued = queue;
    const run = (): Answer => execute(connection, queue, handlerFor);
    return transaction.isWatching ? connection.flow.alone(run) : run();
  }),

  DISCARD: control((connection) => {
    if (!connection.transaction?.queue) return new ReplyError('ERR', 'DISCARD without MULTI');
    connection.endTransaction();
    return OK;
  }),

  WATCH: control((connection, keys) => {
    const transaction = connection.beginTransaction();
    if (transaction.queue) return new ReplyError('ERR', 'WATCH inside MULTI is not allowed');
    const watch = (): Answer =>
      andThen(connection.session.watch(keys), (reply) => {
        if (reply instanceof ReplyError) transaction.isDoomed = true;
        return reply;
      });
    return transaction.watch(keys) ?? connection.flow.alone(watch);
  }),

  UNWATCH: planned((connection) => {
    // Queued in a transaction it has nothing to do, since EXEC ends the watch itself.
    if (!connection.transaction?.queue) connection.endTransaction();
    return { finish: () => OK };
  }),
});

/** Access is checked again and every plan is made before the first command runs. */
function execute(connection: Connection, queue: KnownRequest[], handlerFor: HandlerLookUp): Answer {
  return connection.flow.after(connection.guard.checkAll(queue), (denial) => {
    if (denial) return abort(connection, `: ${denial.code} ${denial.message}`);
    const planning = all(queue.map((request) => planFor(connection, request, handlerFor(request.command))));
    return connection.flow.after(planning, (plans) => {
      const refusal = plans.find((plan) => plan instanceof ReplyError);
      return refusal ? abort(connection, `: ${refusal.code} ${refusal.message}`) : commit(connection, plans as Plan[]);
    });
  });
}

function commit(connection: Connection, plans: Plan[]): Answer {
  connection.transaction?.end();
  connection.transaction = undefined;
  connection.responses.holdPushes();
  return andThen(connection.session.exec(plans.flatMap(({ call }) => call ?? [])), (replies) => {
    if (!Array.isArray(replies)) return replies;
    let next = 0;
    return plans.map((plan) => finishPlan(plan, plan.call ? replies[next++] : null));
  });
}

function abort(connection: Connection, reason: string): ReplyError {
  connection.endTransaction();
  return new ReplyError('EXECABORT', `Transaction discarded because of${reason}`);
}
