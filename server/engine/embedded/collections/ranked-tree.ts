const MAX_NODE_ITEMS = 64;

export interface Order<Item> {
  /** Never falls along the order. */
  scoreOf(item: Item): number;
  precedes(a: Item, b: Item): boolean;
}

interface Node<Item> {
  /** A leaf's own items. A branch holds the last item under each child, so one search serves both. */
  readonly items: Item[];
  /** Their scores, side by side in memory. */
  readonly scores: number[];
  readonly children: Node<Item>[] | undefined;
  size: number;
}

/** Distinct items in order, found by value or by rank in logarithmic time: a B+ tree whose nodes know their size. */
export class RankedTree<Item> {
  private root = nodeOf<Item>([], []);

  constructor(private readonly order: Order<Item>) {}

  get size(): number {
    return this.root.size;
  }

  /** Counts the items that pass a test which holds up to some point in the order, and never after it. */
  countWhile(test: (item: Item) => boolean): number {
    let count = 0;
    let node = this.root;
    for (;;) {
      const index = countPassing(node.items, test);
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
    const sibling = this.addUnder(this.root, item, this.order.scoreOf(item));
    if (!sibling) return;
    const children = [this.root, sibling];
    this.root = nodeOf(children.map(lastItemOf), children.map(lastScoreOf), children);
  }

  /** The item must be in the tree. */
  delete(item: Item): void {
    this.deleteUnder(this.root, item, this.order.scoreOf(item));
    while (this.root.children?.length === 1) this.root = this.root.children[0];
  }

  /** Returns the node's upper half if it had to split. */
  private addUnder(node: Node<Item>, item: Item, score: number): Node<Item> | undefined {
    const { items, scores, children } = node;
    const place = this.placeOf(node, item, score);
    node.size++;
    if (children) {
      const index = Math.min(place, children.length - 1);
      const sibling = this.addUnder(children[index], item, score);
      if (sibling || index < place) noteLast(node, index, children[index]);
      if (sibling) {
        insertAt(node, index + 1, lastItemOf(sibling), lastScoreOf(sibling));
        children.splice(index + 1, 0, sibling);
      }
    } else {
      insertAt(node, place, item, score);
    }
    if (items.length <= MAX_NODE_ITEMS) return undefined;
    const half = MAX_NODE_ITEMS / 2;
    const upper = nodeOf(items.splice(half), scores.splice(half), children?.splice(half));
    node.size -= upper.size;
    return upper;
  }

  private deleteUnder(node: Node<Item>, item: Item, score: number): void {
    const { items, children } = node;
    const index = this.placeOf(node, item, score);
    node.size--;
    if (children) {
      const child = children[index];
      this.deleteUnder(child, item, score);
      if (child.size > 0 && !absorb(children[index + 1], child)) {
        if (items[index] === item) noteLast(node, index, child);
        return;
      }
      children.splice(index, 1);
    }
    removeAt(node, index);
  }

  /** The index of the first item that does not precede this one. Only a tie of scores needs a look at an item. */
  private placeOf({ items, scores }: Node<Item>, item: Item, score: number): number {
    let low = 0;
    let high = scores.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      const other = scores[middle];
      if (other === score && items[middle] === item) return middle;
      if (other === score ? this.order.precedes(items[middle], item) : other < score) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

function nodeOf<Item>(items: Item[], scores: number[], children?: Node<Item>[]): Node<Item> {
  return { items, scores, children, size: children?.reduce((sum, { size }) => sum + size, 0) ?? items.length };
}

const lastItemOf = <Item>({ items }: Node<Item>): Item => items[items.length - 1];
const lastScoreOf = ({ scores }: Node<unknown>): number => scores[scores.length - 1];

function noteLast<Item>(branch: Node<Item>, index: number, child: Node<Item>): void {
  branch.items[index] = lastItemOf(child);
  branch.scores[index] = lastScoreOf(child);
}

// On arrays this short, a loop is quicker than `splice`, which makes an array of what it removed.
function insertAt<Item>({ items, scores }: Node<Item>, index: number, item: Item, score: number): void {
  items.push(item);
  scores.push(score);
  for (let at = items.length - 1; at > index; at--) {
    items[at] = items[at - 1];
    scores[at] = scores[at - 1];
  }
  items[index] = item;
  scores[index] = score;
}

function removeAt<Item>({ items, scores }: Node<Item>, index: number): void {
  for (let at = index + 1; at < items.length; at++) {
    items[at - 1] = items[at];
    scores[at - 1] = scores[at];
  }
  items.pop();
  scores.pop();
}

/** Moves a node's content into the next one if both are small, so that deleting leaves no sparse tree. */
function absorb<Item>(next: Node<Item> | undefined, node: Node<Item>): boolean {
  if (!next || node.items.length + next.items.length > MAX_NODE_ITEMS / 2) return false;
  next.items.unshift(...node.items);
  next.scores.unshift(...node.scores);
  next.children?.unshift(...(node.children as Node<Item>[]));
  next.size += node.size;
  return true;
}

function countPassing<Item>(items: Item[], test: (item: Item) => boolean): number {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(items[middle])) low = middle + 1;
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
