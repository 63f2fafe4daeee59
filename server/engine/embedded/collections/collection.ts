import type { CommandName } from '../../../../shared/commands/index.ts';
import type { Bytes } from '../../bytes.ts';

/** A command that gives the same result whenever it is replayed: no relative times, nothing random. */
export type Effect = readonly [name: CommandName, ...args: Bytes[]];

/** What a key holds, other than a string. It keeps its own books, so handlers need not report changes. */
export abstract class Collection {
  /** As `TYPE` names it. */
  abstract readonly type: 'hash' | 'list' | 'set' | 'zset' | 'stream';
  /** Rises whenever Redis would count the key as changed. */
  version = 0;
  /** An estimate of the heap that it takes. */
  bytes = 0;

  /** Whether its key should cease to exist. */
  abstract get isSpent(): boolean;

  abstract clone(): Collection;

  /**
   * Commands of bounded size that rebuild it as it is now. Later changes do not show in them, and
   * the call itself is quick: at most a shallow copy.
   */
  abstract rebuild(key: Bytes): Iterable<Effect>;
}

export type CollectionType<T extends Collection = Collection> = new () => T;

export type Value = Bytes | Collection;
