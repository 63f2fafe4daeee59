import type { Bytes } from '../engine/bytes.ts';
import { type Answer, all, andThen, type Eventually, type Reply, ReplyError } from '../engine/reply.ts';

const CHUNK_SIZE = 1000;

/** Runs a command that answers once for each name, on any number of names. Returns its first error. */
export function askInChunks(
  names: readonly Bytes[],
  ask: (chunk: Bytes[]) => Answer,
  hear: (name: Bytes, reply: Reply) => void,
): Eventually<ReplyError | undefined> {
  const answers: Answer[] = [];
  for (let start = 0; start < names.length; start += CHUNK_SIZE)
    answers.push(ask(names.slice(start, start + CHUNK_SIZE)));
  return andThen(all(answers), (replies) => {
    const error = replies.find((reply) => reply instanceof ReplyError);
    if (!error) for (const [index, reply] of replies.flat().entries()) hear(names[index], reply);
    return error;
  });
}
