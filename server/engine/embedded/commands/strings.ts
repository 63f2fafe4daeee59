import type { stringCommands } from '../../../../shared/commands/strings.ts';
import { OK } from '../../reply.ts';
import type { Handlers } from '../handler.ts';

export const stringHandlers = {
  GET: (keyspace, [key]) => keyspace.string(key) ?? null,

  SET(keyspace, [key, value]) {
    keyspace.set(key, value);
    return OK;
  },
} satisfies Handlers<typeof stringCommands>;
