import { constants, type NodeGCPerformanceDetail, type PerformanceEntry, PerformanceObserver } from 'node:perf_hooks';
import { getHeapStatistics } from 'node:v8';
import { ReplyError } from '../reply.ts';

const MIB = 1024 * 1024;
/** The part of V8's limit that holds only short-lived objects. */
const YOUNG_HEAP_BYTES = 48 * MIB;
/** What the gateway's own code and start-up take. */
const PROGRAM_BYTES = 24 * MIB;

// Shares of the rest. What they leave is for sockets, replies and the collector's work.
const LIMIT_SHARE = 0.4;
const OVERRUN_SHARE = 0.15;
const REPLIES_SHARE = 0.1;
const LOADABLE_SHARE = 0.75;
const CROWDED_SHARE = 0.7;

export const outOfMemory = new ReplyError('OOM', "command not allowed when used memory > 'maxmemory'.");

/** How much data the heap may hold, in terms of `Keyspace.bytes`. */
export class Memory {
  /** From here on, nothing that grows the data may start. */
  readonly limitBytes: number;
  /** A unit that started below the limit may go on up to here. */
  readonly ceilingBytes: number;
  /** Above the ceiling, so that whatever was accepted can be loaded again. */
  readonly loadableBytes: number;
  /** For replies that pile up, in a transaction or behind a sync. */
  readonly repliesBytes: number;
  private readonly crowdedHeapBytes: number;
  /** The limit, or less while the real heap is fuller than the estimate explains. */
  allowedBytes: number;
  private observer: PerformanceObserver | undefined;

  constructor(maxBytes = Infinity) {
    const roomBytes = Math.max(4 * MIB, oldHeapBytes() - PROGRAM_BYTES);
    this.limitBytes = this.allowedBytes = Math.min(maxBytes, Math.floor(roomBytes * LIMIT_SHARE));
    this.ceilingBytes = this.limitBytes + roomBytes * OVERRUN_SHARE;
    this.loadableBytes = roomBytes * LOADABLE_SHARE;
    this.repliesBytes = roomBytes * REPLIES_SHARE;
    this.crowdedHeapBytes = PROGRAM_BYTES + roomBytes * CROWDED_SHARE;
  }

  /** Checks the real heap after each full collection, which is the only time that it holds no garbage. */
  watchHeap(dataBytes: () => number): void {
    this.observer = new PerformanceObserver((list) => {
      if (!list.getEntries().some(isFullCollection)) return;
      const isCrowded = getHeapStatistics().used_heap_size > this.crowdedHeapBytes;
      this.allowedBytes = isCrowded ? Math.min(this.allowedBytes, dataBytes()) : this.limitBytes;
    });
    this.observer.observe({ type: 'gc' });
  }

  close(): void {
    this.observer?.disconnect();
  }
}

const isFullCollection = (entry: PerformanceEntry): boolean =>
  (entry as { detail?: NodeGCPerformanceDetail }).detail?.kind === constants.NODE_PERFORMANCE_GC_MAJOR;

/** V8 reports only the sum of its young and old space, and the young one's size varies with the release of Node. */
function oldHeapBytes(): number {
  const options = [process.env.NODE_OPTIONS, ...process.execArgv].join(' ');
  const givenMib = [...options.matchAll(/--max[-_]old[-_]space[-_]size=(\d+)/g)].at(-1)?.[1];
  return Math.min(getHeapStatistics().heap_size_limit - YOUNG_HEAP_BYTES, Number(givenMib) * MIB || Infinity);
}
