import { type Shape, shapeFor } from '../../../shared/commands/shapes.ts';
import { sortedSetCommands } from '../../../shared/commands/sorted-sets.ts';
import type { Bytes } from '../bytes.ts';
import { formatDouble } from '../doubles.ts';
import type { Call } from '../engine.ts';
import type { Reply } from '../reply.ts';
import type { Correction } from './counts.ts';

/** Redis 7.0 writes the score 0.1 as `0.10000000000000001`. This gives every server's scores the form of 7.2. */
export function scoreCorrectionFor(call: Call): Correction | undefined {
  if (call.step || !(call.command.name in sortedSetCommands) || call.command.reply === 'integer') return undefined;
  return (reply) => shorten(reply, call.command.reply, call.args);
}

function shorten(reply: Reply, choice: Shape, args: readonly Bytes[]): Reply {
  const shape = shapeFor(choice, args);
  if (typeof shape === 'string') {
    const score = shape === 'score' && typeof reply === 'string' ? Number(reply) : Number.NaN;
    return Number.isFinite(score) ? formatDouble(score) : reply;
  }
  if ('nullable' in shape) return shorten(reply, shape.nullable, args);
  if (!Array.isArray(reply)) return reply;
  if ('list' in shape) return reply.map((item) => shorten(item, shape.list, args));
  if ('tuple' in shape) return reply.map((item, at) => shorten(item, shape.tuple[at], args));
  // What is left is members and scores in turn.
  return reply.map((item, at) => (at % 2 === 0 ? item : shorten(item, 'score', args)));
}
