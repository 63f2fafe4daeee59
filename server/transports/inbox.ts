/** With this much received and not yet run, the socket is not read any further. */
const PAUSE_BYTES = 256 * 1024;
/** What an item costs beyond its bytes, so that empty frames fill it too. */
const ITEM_OVERHEAD_BYTES = 128;

export interface Source {
  pause(): void;
  resume(): void;
}

/** What a socket has sent that its connection is not ready for yet. */
export class Inbox {
  isPaused = false;
  private items: Buffer[] = [];
  private next = 0;
  private bytes = 0;

  constructor(private readonly source: Source) {}

  add(item: Buffer): void {
    this.items.push(item);
    this.bytes += item.length + ITEM_OVERHEAD_BYTES;
  }

  /** Call once the connection has taken what it can. */
  pauseIfFull(): void {
    if (this.bytes < PAUSE_BYTES || this.isPaused) return;
    this.isPaused = true;
    this.source.pause();
  }

  take(): Buffer | undefined {
    if (this.next < this.items.length) return this.takeNext();
    if (this.isPaused) {
      this.isPaused = false;
      this.source.resume();
    }
    return undefined;
  }

  private takeNext(): Buffer {
    // `bytes` falls only when it runs empty, which also bounds the items that were taken.
    if (this.next + 1 < this.items.length) return this.items[this.next++];
    const last = this.items.pop() as Buffer;
    if (this.next > 0) this.items = [];
    this.next = this.bytes = 0;
    return last;
  }
}
