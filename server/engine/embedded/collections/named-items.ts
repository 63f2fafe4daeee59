import type { Bytes } from '../../bytes.ts';
import { Collection } from './collection.ts';
import { Table } from './table.ts';

const EMPTY_BYTES = 850;

/** What hashes, sets and sorted sets share: items that are found by name or by position. */
export abstract class NamedItems<Value> extends Collection {
  override bytes = EMPTY_BYTES;
  protected readonly table = new Table<Value>();

  get size(): number {
    return this.table.size;
  }

  get(name: Bytes): Value | undefined {
    return this.table.get(name);
  }

  has(name: Bytes): boolean {
    return this.table.get(name) !== undefined;
  }

  nameAt(position: number): Bytes {
    return this.table.nameAt(position);
  }

  /** In the order they were added. */
  names(): IterableIterator<Bytes> {
    return this.table.keys();
  }

  delete(name: Bytes): boolean {
    const value = this.table.delete(name);
    if (value !== undefined) this.changed(-this.bytesOf(name, value));
    return value !== undefined;
  }

  protected put(name: Bytes, value: Value): Value | undefined {
    const old = this.table.set(name, value);
    this.changed(this.bytesOf(name, value) - (old === undefined ? 0 : this.bytesOf(name, old)));
    return old;
  }

  protected abstract bytesOf(name: Bytes, value: Value): number;
}
