import type { Bytes } from '../bytes.ts';
import type { Call, CommandCall, Session } from '../engine.ts';
import { type Answer, OK } from '../reply.ts';
import type { Database } from './database.ts';
import { Blocked } from './handler.ts';
import type { Waiter } from './waiters.ts';
import { Watch } from './watches.ts';

export class EmbeddedSession implements Session {
  private watching: Watch | undefined;
  private waiter: Waiter | undefined;

  constructor(private readonly database: Database) {}

  run(call: Call): Answer {
    const outcome = this.database.executor.attempt(call);
    this.database.finish();
    return outcome instanceof Blocked ? this.wait(call as CommandCall, outcome) : outcome;
  }

  watch(keys: readonly Bytes[]): Answer {
    const { keyspace, watches } = this.database;
    this.watching ??= new Watch();
    for (const key of keys) {
      // The look-up removes a key that has already expired, which must not count as a later change.
      keyspace.has(key);
      watches.add(this.watching, key);
    }
    this.database.finish();
    return OK;
  }

  unwatch(): void {
    if (this.watching) this.database.watches.end(this.watching);
    this.watching = undefined;
  }

  exec(calls: readonly Call[]): Answer {
    const { keyspace, executor } = this.database;
    // A watched key that is past its expiry has changed, even if nothing has removed it yet.
    for (const key of this.watching?.keys ?? []) keyspace.has(key);
    const isBroken = this.watching?.isBroken;
    this.unwatch();
    const replies = isBroken ? null : calls.map((call) => executor.execute(call));
    this.database.finish();
    return replies;
  }

  close(): void {
    this.unwatch();
    if (this.waiter) this.database.waiters.release(this.waiter, null);
  }

  private wait({ command }: CommandCall, blocked: Blocked): Answer {
    return new Promise((resolve) => {
      this.waiter = {
        command,
        blocked,
        answer: (reply) => {
          this.waiter = undefined;
          resolve(reply);
        },
      };
      this.database.waiters.add(this.waiter);
    });
  }
}
