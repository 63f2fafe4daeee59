import type { Bytes } from '../bytes.ts';
import type { CommandCall } from '../engine.ts';
import type { Reply } from '../reply.ts';
import type { Topics } from '../topics.ts';
import type { CollectionType } from './collections/collection.ts';
import type { Keyspace } from './keyspace.ts';
import type { Scripting } from './scripting/scripting.ts';

/** Runs one command whose arity is already checked. It throws a `ReplyError` before it changes anything. */
export type Handler = (keyspace: Keyspace, args: Bytes[], context: Context) => Reply | Blocked;

/** One handler for each row, so that a missing one is a type error. */
export type Handlers<Table> = { readonly [Name in keyof Table]: Handler };

/** What the few commands that reach beyond the keys need. */
export interface Context {
  readonly topics: Topics;
  readonly scripting: Scripting;
  /** Returns the number of receivers. */
  publish(channel: Bytes, data: Bytes): number;
  /** Runs a command inside the current one. It never blocks, and returns its error. */
  execute(call: CommandCall): Reply;
}

/** A blocking command's answer when it has nothing to take yet. Where it may not wait, that means null. */
export class Blocked {
  constructor(
    readonly keys: Bytes[],
    readonly type: CollectionType,
    /** 0 waits for ever. */
    readonly timeoutMs: number,
    /** The arguments to run the command with again once one of `keys` changes and holds a `type`. */
    readonly retryWith: () => Bytes[],
  ) {}
}
