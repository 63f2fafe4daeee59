import type { scriptCommands } from '../../../../shared/commands/scripts.ts';
import { ReplyError } from '../../reply.ts';
import type { Handlers } from '../handler.ts';

const refuse = (): never => {
  throw new ReplyError('ERR', 'scripts are not available');
};

export const scriptHandlers = { EVAL: refuse, EVALSHA: refuse, SCRIPT: refuse } satisfies Handlers<
  typeof scriptCommands
>;
