import type { Clock, Logger } from '../../environment.ts';
import type { Bytes } from '../bytes.ts';
import type { Engine, EngineListener, Session, TopicKind } from '../engine.ts';
import type { Eventually } from '../reply.ts';
import { Database } from './database.ts';
import { Scripting, type ScriptLimits } from './scripting/scripting.ts';
import { EmbeddedSession } from './session.ts';

const EXPIRY_INTERVAL_MS = 100;
/** How long one round of expiry may keep clients waiting. */
const EXPIRY_SLICE_MS = 5;

export interface EmbeddedOptions {
  readonly listener: EngineListener;
  readonly clock: Clock;
  readonly log: Logger;
  /** Without it, nothing is stored. */
  readonly storage?: { readonly directory: string; readonly fsync: 'always' | 'everysec' };
  readonly limits: ScriptLimits & { readonly maxMemoryBytes?: number };
}

/** The engine inside the gateway's own process. */
export class EmbeddedEngine implements Engine {
  ready = false;
  private readonly scripting: Scripting;
  private readonly database: Database;
  private expiryTimer: NodeJS.Timeout | undefined;

  constructor({ listener, clock, limits }: EmbeddedOptions) {
    this.scripting = new Scripting(limits);
    this.database = new Database(clock, this.scripting, listener);
  }

  async start(): Promise<void> {
    this.ready = true;
    this.expireKeys();
  }

  openSession(): Session {
    return new EmbeddedSession(this.database);
  }

  subscribe(kind: TopicKind, names: readonly Bytes[]): undefined {
    for (const name of names) this.database.topics.add(kind, name);
  }

  unsubscribe(kind: TopicKind, names: readonly Bytes[]): void {
    for (const name of names) this.database.topics.remove(kind, name);
  }

  caughtUp(): void {}

  loadScripting(): Eventually<void> {
    return this.scripting.load();
  }

  async close(): Promise<void> {
    this.ready = false;
    clearTimeout(this.expiryTimer);
    this.scripting.close();
  }

  private expireKeys(): void {
    const deadline = performance.now() + EXPIRY_SLICE_MS;
    let isBehind = true;
    while (isBehind && performance.now() < deadline) isBehind = this.database.keyspace.expireNext();
    this.database.finish();
    this.expiryTimer = setTimeout(() => this.expireKeys(), isBehind ? 0 : EXPIRY_INTERVAL_MS);
  }
}
