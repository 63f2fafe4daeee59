import type { Bytes } from '../engine/bytes.ts';

/** What an item costs beyond its bytes, so that empty frames fill it too. */
const ITEM_OVERHEAD_BYTES = 128;

export interface Source {
  pause(): void;
  resume(): void;
}

/**
 * What a socket has sent that its connection is not ready for yet. It alone pauses and resumes the socket.
 * It holds strings, which the collector moves far faster than thousands of tiny buffers.
 */
export class Inbox {
  isPaused = false;
  private items: Bytes[] = [];
  private next = 0;
  /** Falls only when it runs empty, so it also bounds the items that were taken. */
  private bytes = 0;
  private isHeld = false;

  constructor(
    private readonly source: Source,
    /** With this much received and not yet run, the socket is not read any further. */
    private readonly owner: { readonly maxInboxBytes: number },
  ) {}

  get isFull(): boolean {
    return this.bytes >= this.owner.maxInboxBytes;
  }

  add(item: Bytes): void {
    this.items.push(item);
    this.bytes += item.length + ITEM_OVERHEAD_BYTES;
  }

  take(): Bytes | undefined {
    if (this.next + 1 < this.items.length) return this.items[this.next++];
    const last = this.items.pop();
    if (this.next > 0) this.items = [];
    this.next = this.bytes = 0;
    this.adjust();
    return last;
  }

  clear(): void {
    this.next = this.items.length;
    this.take();
  }

  hold(isHeld: boolean): void {
    this.isHeld = isHeld;
    this.adjust();
  }

  /** Call once the connection has taken what it can. */
  adjust(): void {
    if (this.isPaused === (this.isHeld || this.isFull)) return;
    this.isPaused = !this.isPaused;
    if (this.isPaused) this.source.pause();
    else this.source.resume();
  }
}
