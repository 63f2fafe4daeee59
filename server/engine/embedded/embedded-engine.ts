import type { Bytes } from '../bytes.ts';
import { notAvailable } from '../command.ts';
import type { Engine, Session, SessionOwner, TopicKind } from '../engine.ts';
import { type Eventually, ReplyError } from '../reply.ts';
import { Database, type DatabaseOptions } from './database.ts';
import { EmbeddedSession } from './session.ts';
import { openStorage, type Storage, type StorageOptions } from './storage/storage.ts';

const EXPIRY_INTERVAL_MS = 100;
/** How long one round of expiry may keep clients waiting. */
const EXPIRY_SLICE_MS = 5;
/** Where Redis announces changes to keys. A subscriber would wait here for ever. */
const NOTIFICATION_CHANNEL = /^__key(space|event)[@*]/;

export interface EmbeddedOptions extends DatabaseOptions {
  /** Without it, nothing is stored. */
  readonly storage?: StorageOptions;
}

/** The engine inside the gateway's own process. */
export class EmbeddedEngine implements Engine {
  private readonly database: Database;
  private readonly closing = new AbortController();
  private storage: Promise<Storage> | undefined;
  private closed: Promise<void> | undefined;
  private expiryTimer: NodeJS.Timeout | undefined;

  constructor(private readonly options: EmbeddedOptions) {
    this.database = new Database(options);
    this.database.outage = new ReplyError('UNAVAILABLE', 'the data is still loading; try again shortly');
  }

  get ready(): boolean {
    return !this.database.outage;
  }

  async start(): Promise<void> {
    const { storage, limits, log } = this.options;
    const { memory, keyspace } = this.database;
    const { signal } = this.closing;
    signal.throwIfAborted();
    if (limits.maxMemoryBytes && limits.maxMemoryBytes > memory.limitBytes) {
      log.warn(`This heap allows a maxMemoryBytes of only ${memory.limitBytes}. Raise Node's --max-old-space-size.`);
    }
    if (storage) {
      this.storage = openStorage(storage, this.database, log, signal);
      await this.storage;
      signal.throwIfAborted();
    }
    keyspace.ceilingBytes = memory.ceilingBytes;
    memory.watchHeap(() => keyspace.bytes);
    this.database.outage = undefined;
    this.expireKeys();
  }

  openSession(owner: SessionOwner): Session {
    return new EmbeddedSession(this.database, owner);
  }

  subscribe(kind: TopicKind, names: readonly Bytes[]): Eventually<ReplyError | undefined> {
    const silent = names.find((name) => NOTIFICATION_CHANNEL.test(name));
    if (silent) return notAvailable(silent.slice(0, '__keyspace@'.length), 'keyspace notifications');
    for (const name of names) this.database.topics.add(kind, name);
    return this.caughtUp();
  }

  unsubscribe(kind: TopicKind, names: readonly Bytes[]): void {
    for (const name of names) this.database.topics.remove(kind, name);
  }

  caughtUp(): Eventually<undefined> {
    return this.database.journal?.caughtUp();
  }

  loadScripting(): Eventually<void> {
    return this.database.scripting.load();
  }

  close(): Promise<void> {
    this.closed ??= this.shutDown();
    return this.closed;
  }

  private async shutDown(): Promise<void> {
    const { database } = this;
    this.closing.abort(new Error('The gateway was closed before it had started'));
    database.outage = new ReplyError('UNAVAILABLE', 'the gateway is shutting down');
    clearTimeout(this.expiryTimer);
    database.waiters.releaseAll();
    database.memory.close();
    database.scripting.close();
    // A load that failed or was cut short has cleaned up, and `start` reports it.
    const storage = await this.storage?.catch(() => undefined);
    await storage?.close();
  }

  private expireKeys(): void {
    let isBehind = false;
    if (this.ready) {
      const deadline = performance.now() + EXPIRY_SLICE_MS;
      do isBehind = this.database.keyspace.expireNext();
      while (isBehind && performance.now() < deadline);
      this.database.finish(null);
    }
    this.expiryTimer = setTimeout(() => this.expireKeys(), isBehind ? 0 : EXPIRY_INTERVAL_MS);
  }
}
