import type { CommandName } from '../../../shared/commands/index.ts';
import { optionWord } from '../../../shared/commands/shapes.ts';
import type { Bytes } from '../bytes.ts';
import { commandNamed } from '../command.ts';
import type { CommandCall } from '../engine.ts';
import type { Reply } from '../reply.ts';

/** How long Redis may keep the call waiting, or undefined if this use of the command does not block. */
export function blockMsOf({ command, args }: CommandCall): number | undefined {
  const { name } = command;
  if (name !== 'XREAD') return orForever(Number(args.at(name.endsWith('MPOP') ? 0 : -1)) * 1000);
  let blockMs: number | undefined;
  for (let at = 0; at < args.length && optionWord(args[at]) !== 'STREAMS'; at += 2) {
    if (optionWord(args[at]) === 'BLOCK') blockMs = orForever(Number(args[at + 1]));
  }
  return blockMs;
}

const orForever = (ms: number): number => (ms > 0 ? ms : Number.POSITIVE_INFINITY);

/**
 * The call that returns popped items to where they were. A move needs none: its item is safe in the
 * destination, where the pattern it serves looks for the work of clients that left.
 */
export function putBackOf({ command, args }: CommandCall, reply: Reply): CommandCall | undefined {
  if (!Array.isArray(reply)) return undefined;
  const [key, taken, score] = reply as [Bytes, Reply, Bytes];
  switch (command.name) {
    case 'BLPOP':
      return call('LPUSH', [key, taken]);
    case 'BRPOP':
      return call('RPUSH', [key, taken]);
    case 'BLMPOP': {
      const side = optionWord(args[2 + Number(args[1])]);
      return call(side === 'LEFT' ? 'LPUSH' : 'RPUSH', [key, ...(taken as Bytes[]).toReversed()]);
    }
    // NX, because a member that was added again since has the newer score.
    case 'BZPOPMIN':
    case 'BZPOPMAX':
      return call('ZADD', [key, 'NX', score, taken]);
    case 'BZMPOP':
      return call('ZADD', [key, 'NX', ...(taken as Bytes[][]).flatMap((pair) => pair.toReversed())]);
    default:
      return undefined;
  }
}

// Not spread into `callOf`, since a pop's COUNT can exceed what a function call takes.
const call = (name: CommandName, args: Reply[]): CommandCall => ({
  command: commandNamed(name),
  args: args as Bytes[],
});
