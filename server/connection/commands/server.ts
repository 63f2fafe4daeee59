import type { serverCommands } from '../../../shared/commands/server.ts';
import { revokeCall } from '../../access/revocations.ts';
import { Glob } from '../../engine/glob.ts';
import { OK, ReplyError } from '../../engine/reply.ts';
import { type GatewayHandlers, local, planned } from '../handler.ts';
import { clientName } from './connection.ts';
import { describeCommands, info } from './introspection.ts';

export const serverHandlers = {
  'ACCESS.REVOKE': planned(({ services: { access, clock } }, [user]) => {
    const now = clock();
    return {
      call: revokeCall(user, now),
      finish(reply) {
        // Other gateways find it at their next review.
        if (!(reply instanceof ReplyError)) access.expel(user, now);
        return reply;
      },
    };
  }),

  CLIENT: local((connection, [subcommand, name]) => {
    switch (subcommand.toUpperCase()) {
      case 'ID':
        return connection.id;
      case 'GETNAME':
        return connection.name;
      case 'SETNAME':
        connection.name = clientName(name);
        return OK;
      default:
        // SETINFO names the client's library, which nothing here reports.
        return OK;
    }
  }),

  COMMAND: local((_connection, args) => describeCommands(args)),

  CONFIG: local(({ services }, [, ...patterns]) => {
    const globs = patterns.map((pattern) => new Glob(pattern.toLowerCase()));
    return Object.entries(services.settings)
      .filter(([name]) => globs.some((glob) => glob.matches(name)))
      .flat();
  }),

  INFO: local(({ services }, sections) => info(services, sections)),

  SELECT: local((_connection, [index]) => {
    if (index === '0') return OK;
    throw new ReplyError('ERR', 'DB index is out of range: Keywire does not support databases other than 0');
  }),
} satisfies GatewayHandlers<typeof serverCommands>;
