import type { Clock } from '../../environment.ts';
import type { Bytes } from '../bytes.ts';
import type { EngineListener } from '../engine.ts';
import { Topics } from '../topics.ts';
import { Executor } from './executor.ts';
import { type ChangeListener, Keyspace } from './keyspace.ts';
import type { Scripting } from './scripting/scripting.ts';
import { Waiters } from './waiters.ts';
import { Watches } from './watches.ts';

/** The state that all sessions share, and what follows from each change to it. */
export class Database implements ChangeListener {
  readonly topics = new Topics();
  readonly watches = new Watches();
  readonly waiters = new Waiters();
  readonly keyspace: Keyspace;
  readonly executor: Executor;

  constructor(
    clock: Clock,
    scripting: Scripting,
    private readonly listener: EngineListener,
  ) {
    this.keyspace = new Keyspace(clock, this);
    this.executor = new Executor(this.keyspace, this.topics, scripting, (channel, data) => this.publish(channel, data));
  }

  /** Ends an atomic unit: a command, a transaction or a round of expiry. */
  finish(): void {
    this.waiters.serve(this.keyspace, this.executor);
    this.keyspace.thaw();
  }

  willChange(): void {}

  changed(key: Bytes): void {
    this.watches.changed(key);
    this.waiters.changed(key);
  }

  willClear(): void {
    for (const key of this.watches.keys()) if (this.keyspace.has(key)) this.watches.changed(key);
  }

  effect(): void {}

  private publish(channel: Bytes, data: Bytes): number {
    const patterns = this.topics.patternsFor(channel);
    const receivers = this.topics.receivers(channel, patterns);
    this.listener.message(channel, data);
    for (const pattern of patterns) this.listener.patternMessage(pattern, channel, data);
    return receivers;
  }
}
