const MAX_NODE_ITEMS = 64;

interface Node<Item> {
  /** A leaf's own items. A branch holds the last item under each child, so one search serves both. */
  readonly items: Item[];
  readonly children: Node<Item>[] | undefined;
  size: number;
}

/** Distinct items in order, found by value or by rank in logarithmic time: a B+ tree whose nodes know their size. */
export class RankedTree<Item> {
  private root = nodeOf<Item>([]);

  constructor(private readonly precedes: (a: Item, b: Item) => boolean) {}

  get size(): number {
    return this.root.size;
  }

  /** Counts the items that pass a test which holds up to some point in the order, and never after it. */
  countWhile(test: (item: Item) => boolean): number {
    let count = 0;
    let node = this.root;
    for (;;) {
      const index = search(node.items, test, (item, passes) => passes(item));
      if (!node.children) return count + index;
      if (index === node.children.length) return count + node.size;
      for (let before = 0; before < index; before++) count += node.children[before].size;
      node = node.children[index];
    }
  }

  /** The items from rank `from` up to, but without, rank `to`. */
  slice(from: number, to: number): Item[] {
    const items: Item[] = [];
    collect(this.root, from, to, items);
    return items;
  }

  add(item: Item): void {
    const sibling = this.addUnder(this.root, item);
    if (sibling) this.root = nodeOf([lastOf(this.root), lastOf(sibling)], [this.root, sibling]);
  }

  /** The item must be in the tree. */
  delete(item: Item): void {
    this.deleteUnder(this.root, item);
    while (this.root.children?.length === 1) this.root = this.root.children[0];
  }

  /** Returns the node's upper half if it had to split. */
  private addUnder(node: Node<Item>, item: Item): Node<Item> | undefined {
    const { items, children } = node;
    const place = search(items, item, this.precedes);
    node.size++;
    if (children) {
      const index = Math.min(place, children.length - 1);
      const sibling = this.addUnder(children[index], item);
      items[index] = lastOf(children[index]);
      if (sibling) {
        items.splice(index + 1, 0, lastOf(sibling));
        children.splice(index + 1, 0, sibling);
      }
    } else {
      items.splice(place, 0, item);
    }
    if (items.length <= MAX_NODE_ITEMS) return undefined;
    const upper = nodeOf(items.splice(MAX_NODE_ITEMS / 2), children?.splice(MAX_NODE_ITEMS / 2));
    node.size -= upper.size;
    return upper;
  }

  private deleteUnder(node: Node<Item>, item: Item): void {
    const { items, children } = node;
    const index = search(items, item, this.precedes);
    node.size--;
    if (children) {
      const child = children[index];
      this.deleteUnder(child, item);
      if (child.size > 0 && !absorb(children[index + 1], child)) {
        items[index] = lastOf(child);
        return;
      }
      children.splice(index, 1);
    }
    items.splice(index, 1);
  }
}

function nodeOf<Item>(items: Item[], children?: Node<Item>[]): Node<Item> {
  return { items, children, size: children?.reduce((sum, { size }) => sum + size, 0) ?? items.length };
}

const lastOf = <Item>({ items }: Node<Item>): Item => items[items.length - 1];

/** Moves a node's content into the next one if both are small, so that deleting leaves no sparse tree. */
function absorb<Item>(next: Node<Item> | undefined, node: Node<Item>): boolean {
  if (!next || next.items.length + node.items.length > MAX_NODE_ITEMS / 2) return false;
  next.items.unshift(...node.items);
  next.children?.unshift(...(node.children as Node<Item>[]));
  next.size += node.size;
  return true;
}

/** The index of the first item that does not precede the target. */
function search<Item, Target>(
  items: Item[],
  target: Target,
  precedes: (item: Item, target: Target) => boolean,
): number {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (precedes(items[middle], target)) low = middle + 1;
    else high = middle;
  }
  return low;
}

function collect<Item>({ items, children }: Node<Item>, from: number, to: number, into: Item[]): void {
  if (!children) {
    for (let index = Math.max(from, 0); index < Math.min(to, items.length); index++) into.push(items[index]);
    return;
  }
  let start = 0;
  for (const child of children) {
    if (start >= to) return;
    if (start + child.size > from) collect(child, from - start, to - start, into);
    start += child.size;
  }
}
