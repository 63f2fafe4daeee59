import { namesAt } from '../../shared/commands/row.ts';
import { CloseCode } from '../../shared/protocol/codes.ts';
import { uncheckable } from '../access/access.ts';
import { missingPermission } from '../access/check.ts';
import type { Grant } from '../access/grants.ts';
import { type Answer, type Reply, ReplyError } from '../engine/reply.ts';
import type { KnownRequest } from './client.ts';
import type { Connection } from './connection.ts';

/** Runs a command that can wait for data. */
export function block(connection: Connection, request: KnownRequest): Answer {
  return connection.flow.alone(() => {
    // Whatever it took would reach nobody.
    if (connection.flow.hasEnded) {
      connection.close(CloseCode.normal, '');
      return null;
    }
    const answer = connection.session.run(request);
    return answer instanceof Promise ? wait(connection, request, answer) : answer;
  });
}

/** A wait can outlast the access that allowed it, so it ends when that does. */
async function wait(connection: Connection, { command, args }: KnownRequest, answer: Promise<Reply>): Promise<Reply> {
  const { guard, services } = connection;
  let interruption: ReplyError | undefined;
  const interrupt = (error: ReplyError): void => {
    if (!interruption) connection.replaceSession();
    interruption ??= error;
  };
  const uses = typeof command.access === 'string' || guard.identity.isOperator ? [] : command.access;
  const grants = uses.flatMap(({ at, needs }) =>
    namesAt(at, args).flatMap((name) =>
      needs.map(
        (permission): Grant => ({
          permission,
          name,
          revoke: () => interrupt(new ReplyError('NOPERM', missingPermission({ permission, name }))),
          suspend: () => interrupt(uncheckable()),
          resume: () => {},
        }),
      ),
    ),
  );

  for (const grant of grants) guard.hold(grant);
  connection.endWait = interrupt;
  connection.client.keepListening?.();
  services.counts.blocked++;
  const reply = await answer;
  services.counts.blocked--;
  connection.endWait = undefined;
  for (const grant of grants) guard.release(grant);
  return reply ?? interruption ?? null;
}
