/** A map to sets, which holds no empty set. */
export class SetMap<Key, Item> extends Map<Key, Set<Item>> {
  add(key: Key, item: Item): void {
    const items = this.get(key);
    if (items) items.add(item);
    else this.set(key, new Set([item]));
  }

  remove(key: Key, item: Item): void {
    const items = this.get(key);
    if (items?.delete(item) && items.size === 0) this.delete(key);
  }
}
