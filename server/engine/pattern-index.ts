import type { Bytes } from './bytes.ts';
import type { Glob } from './glob.ts';

/** Bounds the depth of the trie, and so the work for each byte of a channel name. */
const MAX_ANCHOR_BYTES = 48;

class Node {
  readonly children = new Map<number, Node>();
  globs: Set<Glob> | undefined;
}

/**
 * Finds the patterns that match a channel without trying the unrelated ones. Each pattern is filed in
 * a trie under one of its literal runs, its anchor, and is tried only on names that contain that run.
 */
export class PatternIndex {
  private readonly root = new Node();
  private readonly filed = new Map<Bytes, { glob: Glob; anchor: Bytes }>();

  add(glob: Glob): void {
    const anchor = this.rarestAnchor(glob);
    let node = this.root;
    for (let at = 0; at < anchor.length; at++) {
      const child = node.children.get(anchor.charCodeAt(at)) ?? new Node();
      node.children.set(anchor.charCodeAt(at), child);
      node = child;
    }
    node.globs ??= new Set();
    node.globs.add(glob);
    this.filed.set(glob.pattern, { glob, anchor });
  }

  delete(pattern: Bytes): void {
    const filed = this.filed.get(pattern);
    if (!filed) return;
    this.filed.delete(pattern);
    const path = this.pathTo(filed.anchor);
    path[path.length - 1].globs?.delete(filed.glob);
    for (let depth = path.length - 1; depth > 0 && !path[depth].globs?.size && !path[depth].children.size; depth--) {
      path[depth - 1].children.delete(filed.anchor.charCodeAt(depth - 1));
    }
  }

  matching(channel: Bytes): Bytes[] {
    const reached = new Set([this.root]);
    for (let start = 0; start < channel.length; start++) {
      let node: Node | undefined = this.root;
      for (let at = start; node && at < channel.length; at++) {
        node = node.children.get(channel.charCodeAt(at));
        if (node?.globs) reached.add(node);
      }
    }
    const patterns: Bytes[] = [];
    for (const { globs = [] } of reached) {
      for (const glob of globs) if (glob.matches(channel)) patterns.push(glob.pattern);
    }
    return patterns;
  }

  /** The run that the fewest other patterns are filed under; of those, the longest. */
  private rarestAnchor({ literals }: Glob): Bytes {
    const crowd = (anchor: Bytes): number => this.pathTo(anchor)[anchor.length]?.globs?.size ?? 0;
    const anchors = literals.flatMap((run) => [run.slice(0, MAX_ANCHOR_BYTES), run.slice(-MAX_ANCHOR_BYTES)]);
    return anchors.sort((a, b) => crowd(a) - crowd(b) || b.length - a.length)[0] ?? '';
  }

  /** The nodes from the root towards an anchor, as far as they exist. */
  private pathTo(anchor: Bytes): Node[] {
    const path = [this.root];
    for (let at = 0; at < anchor.length; at++) {
      const child = path[at].children.get(anchor.charCodeAt(at));
      if (!child) break;
      path.push(child);
    }
    return path;
  }
}
