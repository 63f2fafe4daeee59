import type { Bytes } from '../bytes.ts';
import { SetMap } from '../set-map.ts';

/** The keys that one session watches. */
export class Watch {
  readonly keys = new Set<Bytes>();
  isBroken = false;
}

export class Watches {
  private readonly byKey = new SetMap<Bytes, Watch>();

  add(watch: Watch, key: Bytes): void {
    watch.keys.add(key);
    this.byKey.add(key, watch);
  }

  end(watch: Watch): void {
    for (const key of watch.keys) this.byKey.remove(key, watch);
  }

  keys(): Iterable<Bytes> {
    return this.byKey.keys();
  }

  changed(key: Bytes): void {
    const watches = this.byKey.size > 0 && this.byKey.get(key);
    if (watches) for (const watch of watches) watch.isBroken = true;
  }
}
