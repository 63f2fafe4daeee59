import type { Bytes } from '../../bytes.ts';
import { type Effect, inBatches } from './collection.ts';
import { NamedItems } from './named-items.ts';

const FIELD_OVERHEAD_BYTES = 128;

export class Hash extends NamedItems<Bytes> {
  readonly type = 'hash';

  /** Returns whether the field is new. */
  set(field: Bytes, value: Bytes): boolean {
    return this.put(field, value) === undefined;
  }

  entries(): Iterable<[field: Bytes, value: Bytes]> {
    return this.table.snapshot();
  }

  clone(): Hash {
    const copy = new Hash();
    for (const [field, value] of this.entries()) copy.set(field, value);
    return copy;
  }

  rebuild(key: Bytes): Iterable<Effect> {
    return inBatches('HSET', key, this.entries(), (entry) => entry);
  }

  protected bytesOf(field: Bytes, value: Bytes): number {
    return FIELD_OVERHEAD_BYTES + field.length + value.length;
  }
}
