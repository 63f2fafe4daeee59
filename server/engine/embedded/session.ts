import type { Bytes } from '../bytes.ts';
import type { Call, CommandCall, Session } from '../engine.ts';
import { type Answer, OK, type Reply } from '../reply.ts';
import type { Database } from './database.ts';
import { Blocked } from './handler.ts';
import type { Author } from './storage/journal.ts';
import type { Waiter } from './waiters.ts';
import { Watch } from './watches.ts';

export class EmbeddedSession implements Session, Author {
  lastWriteBatch = 0;
  lastReplyBatch = 0;
  private watching: Watch | undefined;
  private waiter: Waiter | undefined;

  constructor(private readonly database: Database) {}

  run(call: Call): Answer {
    const { database } = this;
    const refusal = database.refusal(call);
    if (refusal) return refusal;
    let outcome: Reply | Blocked;
    try {
      outcome = database.executor.attempt(call);
    } catch (error) {
      return this.abandon(error);
    }
    if (!(outcome instanceof Blocked)) {
      return database.finish(database.journal?.delaysReplyTo(this) ? database.keep(call, outcome) : outcome, this);
    }
    database.finish(null);
    return this.wait(call as CommandCall, outcome);
  }

  watch(keys: readonly Bytes[]): Answer {
    const { keyspace, watches, outage } = this.database;
    if (outage) return outage;
    this.watching ??= new Watch();
    for (const key of keys) {
      // The look-up removes a key that has already expired, which must not count as a later change.
      keyspace.has(key);
      watches.add(this.watching, key);
    }
    this.database.finish(null);
    return OK;
  }

  unwatch(): void {
    if (this.watching) this.database.watches.end(this.watching);
    this.watching = undefined;
  }

  exec(calls: readonly Call[]): Answer {
    const { database, watching } = this;
    const refusal = (watching && database.outage) ?? database.refusalOfAll(calls);
    if (refusal) {
      this.unwatch();
      return refusal;
    }
    // A watched key that is past its expiry has changed, even if nothing has removed it yet.
    if (watching) for (const key of watching.keys) database.keyspace.has(key);
    this.unwatch();
    let reply: Reply;
    try {
      reply = watching?.isBroken ? null : calls.map((call) => database.keep(call, database.executor.execute(call)));
    } catch (error) {
      return this.abandon(error);
    }
    return database.finish(reply, this);
  }

  close(): void {
    this.unwatch();
    if (this.waiter) this.database.waiters.release(this.waiter, null);
  }

  /** A fault in a handler must not leave its unit open, to become part of the next one. */
  private abandon(error: unknown): never {
    this.database.finish(null);
    throw error;
  }

  private wait({ command }: CommandCall, blocked: Blocked): Answer {
    return new Promise((resolve) => {
      this.waiter = {
        command,
        blocked,
        answer: (reply) => {
          this.waiter = undefined;
          resolve(this.database.journal?.holdAside(reply, reply !== null && command.writes !== undefined) ?? reply);
        },
      };
      this.database.waiters.add(this.waiter);
    });
  }
}
