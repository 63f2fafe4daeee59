import type { Bytes } from './bytes.ts';
import { RESERVED_PREFIX, type TopicKind } from './engine.ts';
import { Glob } from './glob.ts';
import { PatternIndex } from './pattern-index.ts';

const NONE: readonly Bytes[] = [];

/** How many of this gateway's subscribers each channel and pattern has. */
export class Topics {
  private readonly counts = { channel: new Map<Bytes, number>(), pattern: new Map<Bytes, number>() };
  private readonly index = new PatternIndex();

  /** Returns whether this is the name's first subscriber. */
  add(kind: TopicKind, name: Bytes): boolean {
    const count = this.count(kind, name);
    if (count === 0 && kind === 'pattern') this.index.add(new Glob(name));
    this.counts[kind].set(name, count + 1);
    return count === 0;
  }

  /** Returns whether this was the name's last subscriber. */
  remove(kind: TopicKind, name: Bytes): boolean {
    const count = this.count(kind, name);
    if (count > 1) this.counts[kind].set(name, count - 1);
    else if (this.counts[kind].delete(name) && kind === 'pattern') this.index.delete(name);
    return count === 1;
  }

  count(kind: TopicKind, name: Bytes): number {
    return this.counts[kind].get(name) ?? 0;
  }

  names(kind: TopicKind): Bytes[] {
    return [...this.counts[kind].keys()];
  }

  /** The subscribed patterns that hear this channel. None hears a reserved one. */
  patternsFor(channel: Bytes): readonly Bytes[] {
    return this.counts.pattern.size === 0 || channel.startsWith(RESERVED_PREFIX) ? NONE : this.index.matching(channel);
  }

  /** How many copies of a message go out, given the channel's `patternsFor`. */
  receivers(channel: Bytes, patterns: readonly Bytes[]): number {
    let receivers = this.count('channel', channel);
    for (const pattern of patterns) receivers += this.count('pattern', pattern);
    return receivers;
  }
}
