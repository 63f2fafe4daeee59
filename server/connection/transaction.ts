import { namesAt } from '../../shared/commands/row.ts';
import { heldBytes } from '../access/grants.ts';
import type { Guard } from '../access/guard.ts';
import type { Limits } from '../config/limits.ts';
import type { Bytes } from '../engine/bytes.ts';
import { type Reply, ReplyError, Status } from '../engine/reply.ts';
import type { KnownRequest } from './client.ts';

const QUEUED = new Status('QUEUED');

/** What a connection has watched and queued. */
export class Transaction {
  /** Exists from `MULTI` on. */
  queue: KnownRequest[] | undefined;
  /** Something was refused along the way, so `EXEC` must run nothing. */
  isDoomed = false;
  private readonly watched = new Set<Bytes>();
  private queuedBytes = 0;
  private costlyCount = 0;
  private readonly readsByKey = new Map<Bytes, number>();
  private heldBytes = 0;

  constructor(
    private readonly limits: Limits,
    private readonly guard: Guard,
  ) {}

  get isWatching(): boolean {
    return this.watched.size > 0;
  }

  /** Returns the refusal when that makes too many. */
  watch(keys: readonly Bytes[]): ReplyError | undefined {
    const added = new Set(keys.filter((key) => !this.watched.has(key)));
    if (this.watched.size + added.size > this.limits.maxWatchedKeys) {
      return this.refuse(`a connection may watch at most ${this.limits.maxWatchedKeys} keys`);
    }
    for (const key of added) {
      this.watched.add(key);
      this.hold(heldBytes(key));
    }
    return undefined;
  }

  add(request: KnownRequest, queue: KnownRequest[]): Reply {
    const { maxQueuedCommands, maxTransactionBytes, maxCostlyCommands } = this.limits;
    this.queuedBytes += request.bytes;
    if (queue.length >= maxQueuedCommands)
      return this.refuse(`a transaction may hold at most ${maxQueuedCommands} commands`);
    if (this.queuedBytes > maxTransactionBytes)
      return this.refuse(`a transaction may hold at most ${maxTransactionBytes} bytes`);
    const excess = this.guard.identity.isOperator ? undefined : this.countCost(request);
    if (excess) return this.refuse(`a user's transaction may hold at most ${maxCostlyCommands} ${excess}`);
    this.hold(request.bytes);
    queue.push(request);
    return QUEUED;
  }

  end(): void {
    this.hold(-this.heldBytes);
  }

  /** A transaction is never interrupted, so work that a small request could multiply is rationed. Says what is over. */
  private countCost({ command: { name, access, writes, isCostly }, args }: KnownRequest): string | undefined {
    const { maxCostlyCommands } = this.limits;
    if (isCostly && ++this.costlyCount > maxCostlyCommands) return `commands as costly as ${name}`;
    if (typeof access === 'string' || (writes && name !== 'GETEX')) return undefined;
    for (const key of new Set(access.flatMap(({ at, needs }) => (needs.includes('read') ? namesAt(at, args) : [])))) {
      const reads = (this.readsByKey.get(key) ?? 0) + 1;
      this.readsByKey.set(key, reads);
      if (reads > maxCostlyCommands) return 'reads of one key';
    }
    return undefined;
  }

  private hold(bytes: number): void {
    this.heldBytes += bytes;
    this.guard.countHeld(bytes);
  }

  private refuse(message: string): ReplyError {
    this.isDoomed = true;
    return new ReplyError('LIMIT', message);
  }
}
