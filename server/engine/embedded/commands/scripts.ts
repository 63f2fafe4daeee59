import type { scriptCommands } from '../../../../shared/commands/scripts.ts';
import type { Bytes } from '../../bytes.ts';
import { OK, type Reply, ReplyError } from '../../reply.ts';
import type { Context, Handlers } from '../handler.ts';
import type { Script } from '../scripting/sandbox.ts';
import { refusal, toInteger } from './numbers.ts';

function evaluate(context: Context, [keyCountText, ...args]: Bytes[], findScript: () => Script | undefined): Reply {
  const keyCount = toInteger(keyCountText);
  if (keyCount > args.length) throw refusal("Number of keys can't be greater than number of args");
  if (keyCount < 0) throw refusal("Number of keys can't be negative");
  const script = findScript();
  if (!script) throw new ReplyError('NOSCRIPT', 'No matching script. Please use EVAL.');
  return context.scripting.run(script, args.slice(0, keyCount), args.slice(keyCount), (call) => context.execute(call));
}

export const scriptHandlers = {
  EVAL: (_keyspace, [source, ...args], context) => evaluate(context, args, () => context.scripting.add(source)),
  EVALSHA: (_keyspace, [sha, ...args], context) => evaluate(context, args, () => context.scripting.find(sha)),

  SCRIPT(_keyspace, [subcommand, ...args], { scripting }) {
    switch (subcommand.toUpperCase()) {
      case 'LOAD':
        return scripting.add(args[0]).sha;
      case 'EXISTS':
        return args.map((sha) => (scripting.find(sha) ? 1 : 0));
      default:
        if (args.length > 1 || !/^A?SYNC$/i.test(args[0] ?? 'SYNC')) {
          throw refusal('SCRIPT FLUSH only support SYNC|ASYNC option');
        }
        scripting.flush();
        return OK;
    }
  },
} satisfies Handlers<typeof scriptCommands>;
