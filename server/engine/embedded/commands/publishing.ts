import type { publishingCommands } from '../../../../shared/commands/pubsub.ts';
import { RESERVED_PREFIX } from '../../engine.ts';
import { Glob } from '../../glob.ts';
import { ReplyError } from '../../reply.ts';
import type { Handlers } from '../handler.ts';

export const publishingHandlers = {
  PUBLISH: (_keyspace, [channel, data], context) => context.publish(channel, data),

  PUBSUB(_keyspace, [subcommand, ...names], { topics }) {
    switch (subcommand.toUpperCase()) {
      case 'NUMPAT':
        return topics.names('pattern').length;
      case 'NUMSUB':
        return names.flatMap((channel) => [channel, topics.count('channel', channel)]);
      default: {
        if (names.length > 1) {
          throw new ReplyError(
            'ERR',
            `unknown subcommand or wrong number of arguments for '${subcommand}'. Try PUBSUB HELP.`,
          );
        }
        const glob = names.length > 0 ? new Glob(names[0]) : undefined;
        return topics
          .names('channel')
          .filter((name) => !name.startsWith(RESERVED_PREFIX) && glob?.matches(name) !== false);
      }
    }
  },
} satisfies Handlers<typeof publishingCommands>;
