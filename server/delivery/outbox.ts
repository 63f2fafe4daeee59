import type { Writable } from 'node:stream';
import type { Bytes } from '../engine/bytes.ts';
import type { Push, Subscriber } from './push.ts';
import type { Run } from './run.ts';
import { flushAtEndOfTurn } from './turn.ts';

/** With this much unsent, a socket's requests wait until it has read some. */
const CONGESTED_BYTES = 1024 * 1024;

export interface OutboxOwner {
  /** False once nothing more may be written. */
  readonly isOpen: boolean;
  /** The outbox was congested and no longer is. */
  relieved(): void;
  /** More pushes are unsent than the limit allows. */
  overflowed(): void;
}

/** Collects a socket's output for one turn of the event loop, and writes it in one system call. */
export class Outbox implements Subscriber {
  /** Set by every write, for the heartbeat to read and clear. */
  hasWritten = false;
  /** This socket's own frames, and the pushes that came before them. */
  private text = '';
  private run: Run;
  private isScheduled = false;
  private unsentPushBytes = 0;
  private pushBytesInText = 0;
  /** Someone has seen it congested, and may be waiting to hear that it no longer is. */
  private owesRelief = false;
  private awaitsDrain = false;

  constructor(
    private readonly socket: Writable,
    private emptyRun: Run,
    private readonly maxQueuedBytes: number,
    private readonly owner: OutboxOwner,
  ) {
    this.run = emptyRun;
  }

  get isCongested(): boolean {
    if (!this.isFull) return false;
    if (!this.owesRelief && !this.isScheduled) this.schedule();
    this.owesRelief = true;
    return true;
  }

  private get isFull(): boolean {
    return this.text.length + this.run.text.length + this.socket.writableLength > CONGESTED_BYTES && this.owner.isOpen;
  }

  write(frame: Bytes): void {
    if (this.run !== this.emptyRun) this.foldRun();
    this.text += frame;
    if (!this.isScheduled) this.schedule();
  }

  push(frame: Push): void {
    this.run = this.run.with(frame);
    if (!this.isScheduled) this.schedule();
  }

  /** Spells later pushes in another format. */
  switchTo(emptyRun: Run): void {
    this.foldRun();
    this.run = this.emptyRun = emptyRun;
  }

  flush(): void {
    const { text, run } = this;
    const pushBytes = this.pushBytesInText + run.text.length;
    this.text = '';
    this.run = this.emptyRun;
    this.pushBytesInText = 0;
    this.isScheduled = false;
    if (this.owner.isOpen && text.length + run.text.length > 0) this.send(text, run, pushBytes);
    if (this.owesRelief) this.reportRelief();
  }

  private send(text: Bytes, run: Run, pushBytes: number): void {
    const { socket } = this;
    // Only pushes count towards the limit, since one large reply does not make a reader slow.
    const backlog = Math.min(this.unsentPushBytes, socket.writableLength);
    this.unsentPushBytes = backlog + pushBytes;
    this.hasWritten = true;
    if (backlog > this.maxQueuedBytes) this.owner.overflowed();
    else if (text === '') socket.write(run.buffer);
    else socket.write(run.format.seal(text + run.text), 'latin1');
  }

  private foldRun(): void {
    this.text += this.run.text;
    this.pushBytesInText += this.run.text.length;
    this.run = this.emptyRun;
  }

  private schedule(): void {
    this.isScheduled = true;
    flushAtEndOfTurn(this);
  }

  private reportRelief(): void {
    if (!this.isFull) {
      this.owesRelief = false;
      this.owner.relieved();
    } else if (!this.awaitsDrain) {
      this.awaitsDrain = true;
      this.socket.once('drain', () => {
        this.awaitsDrain = false;
        this.reportRelief();
      });
    }
  }
}
