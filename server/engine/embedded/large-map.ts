/** V8 throws once a `Map` needs more than 2^24 slots, and deleted entries may hold half of them. */
const MAX_MAP_SIZE = 2 ** 23;

/** The part of `Map` that goes on working at any size, if `withRoom` comes before each new key. */
export interface LargeMap<Key, Value> {
  get(key: Key): Value | undefined;
  set(key: Key, value: Value): void;
  delete(key: Key): void;
  values(): IterableIterator<Value>;
}

/** Gives the same entries in a map that can take one more. Until it is very large, that is the plain `Map`. */
export function withRoom<Key, Value>(map: LargeMap<Key, Value>, maxSize = MAX_MAP_SIZE): LargeMap<Key, Value> {
  return map instanceof Map && map.size >= maxSize ? new MapChain<Key, Value>([map], maxSize) : map;
}

/** New keys go to the last map, which keeps them in the order they were added. */
class MapChain<Key, Value> implements LargeMap<Key, Value> {
  constructor(
    private maps: Map<Key, Value>[],
    private readonly maxSize: number,
  ) {}

  get(key: Key): Value | undefined {
    return this.holder(key)?.get(key);
  }

  set(key: Key, value: Value): void {
    const map = this.holder(key) ?? this.maps.at(-1);
    if (map && (map.size < this.maxSize || map.has(key))) map.set(key, value);
    else this.maps.push(new Map([[key, value]]));
  }

  delete(key: Key): void {
    const map = this.holder(key);
    if (map?.delete(key) && map.size === 0) this.maps = this.maps.filter((other) => other !== map);
  }

  *values(): IterableIterator<Value> {
    for (const map of this.maps) yield* map.values();
  }

  private holder(key: Key): Map<Key, Value> | undefined {
    return this.maps.find((map) => map.has(key));
  }
}
