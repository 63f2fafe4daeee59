import type { Bytes } from '../../bytes.ts';
import { type Effect, inBatches } from './collection.ts';
import { NamedItems } from './named-items.ts';
import { type Order, RankedTree } from './ranked-tree.ts';

/** Never changed, so that copies of a set can share it. */
export interface Scored {
  readonly member: Bytes;
  readonly score: number;
}

const MEMBER_OVERHEAD_BYTES = 200;

export const precedes = (a: Scored, b: Scored): boolean =>
  a.score < b.score || (a.score === b.score && a.member < b.member);

const byScore: Order<Scored> = { scoreOf: ({ score }) => score, precedes };

export class SortedSet extends NamedItems<Scored> {
  readonly type = 'zset';
  private readonly order = new RankedTree(byScore);

  static of(items: readonly Scored[]): SortedSet {
    const set = new SortedSet();
    for (const item of items) set.set(item);
    return set;
  }

  /** Returns whether the member is new. Giving one the score that it has is no change. */
  set(item: Scored): boolean {
    const old = this.table.set(item.member, item);
    if (old?.score === item.score) {
      this.table.set(item.member, old);
      return false;
    }
    if (old) this.order.delete(old);
    this.order.add(item);
    this.changed(old ? 0 : this.bytesOf(item.member));
    return !old;
  }

  override delete(member: Bytes): boolean {
    const item = this.get(member);
    if (item) this.order.delete(item);
    return super.delete(member);
  }

  countWhile(test: (item: Scored) => boolean): number {
    return this.order.countWhile(test);
  }

  slice(from: number, to: number): Scored[] {
    return this.order.slice(from, to);
  }

  /** Removes a stretch of ranks and returns what stood there. */
  cut(from: number, to: number): Scored[] {
    const items = this.slice(from, to);
    for (const { member } of items) this.delete(member);
    return items;
  }

  clone(): SortedSet {
    return SortedSet.of(this.slice(0, this.size));
  }

  rebuild(key: Bytes): Iterable<Effect> {
    return inBatches('ZADD', key, this.slice(0, this.size), ({ member, score }) => [String(score), member]);
  }

  protected bytesOf(member: Bytes): number {
    // After a change of score, the table and the item each hold their own copy of the name.
    return MEMBER_OVERHEAD_BYTES + 2 * member.length;
  }
}
