import type { Call } from '../engine.ts';
import { type Reply, ReplyError, replyBytes } from '../reply.ts';

/** Refusing a reply of this size would save nothing. */
const SMALL_REPLY_BYTES = 1024;

const readRefused = new ReplyError('LIMIT', 'too many large replies are waiting; ask for less at a time');
const replyDropped = new ReplyError('LIMIT', 'the command ran, but too many large replies are waiting');

export const isRead = (call: Call): boolean =>
  call.step ? !call.step.writes : !call.command.writes && !call.command.publishes;

/** Keeps the replies that cannot leave at once, in a transaction or behind a sync, from filling the heap. */
export class ReplyPile {
  private readBytes = 0;
  /** Counted apart, so that no amount of reading loses what a write took out. */
  private writeBytes = 0;

  constructor(private readonly maxBytes: number) {}

  /** Gives the reply, or an error in its place. `heldBytes` is what earlier units' reads still take. */
  add(call: Call, reply: Reply, heldBytes: number): Reply {
    const bytes = replyBytes(reply);
    if (isRead(call)) {
      if (bytes > SMALL_REPLY_BYTES && heldBytes + this.readBytes > this.maxBytes) return readRefused;
      this.readBytes += bytes;
    } else {
      if (bytes > SMALL_REPLY_BYTES && this.writeBytes > this.maxBytes) return replyDropped;
      this.writeBytes += bytes;
    }
    return reply;
  }

  /** Ends the unit, and gives the size of its reads. */
  take(): number {
    const { readBytes } = this;
    this.readBytes = this.writeBytes = 0;
    return readBytes;
  }
}
