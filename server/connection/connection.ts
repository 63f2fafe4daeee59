import { CloseCode } from '../../shared/protocol/codes.ts';
import { Guard } from '../access/guard.ts';
import type { Identity } from '../access/identity.ts';
import type { Bytes } from '../engine/bytes.ts';
import type { Session } from '../engine/engine.ts';
import { type Answer, type Eventually, type Reply, ReplyError } from '../engine/reply.ts';
import type { Client, Protocol, Request } from './client.ts';
import { dispatch } from './dispatch.ts';
import { limitReply } from './reply-size.ts';
import { Responses, type Slot } from './responses.ts';
import { countError, type Services, tally } from './services.ts';
import { Subscriptions } from './subscriptions.ts';
import { Transaction } from './transaction.ts';

/** How many requests of one connection may await the engine at once. */
const MAX_IN_FLIGHT = 256;

/** One client's state, the same for every transport. It decides when each request starts. */
export class Connection {
  readonly id: number;
  readonly guard: Guard;
  readonly responses: Responses;
  readonly subscriptions = new Subscriptions(this);
  /** Exists from the first `WATCH` or `MULTI` until the transaction ends. */
  transaction: Transaction | undefined;
  session: Session;
  protocol: Protocol;
  name: Bytes | null = null;
  isClosed = false;
  /** While a blocking command waits for data, this ends it with an error. */
  endWait: ((error: ReplyError) => void) | undefined;
  /** The client has sent its last request. */
  hasEnded = false;
  /** How many things the next request is waiting for. */
  private holds = 0;
  private isRunning = false;
  private isQuitting = false;
  private onTurn: (() => void) | undefined;
  private onRelief: (() => void)[] | undefined;

  constructor(
    readonly services: Services,
    readonly client: Client,
  ) {
    this.id = ++services.counts.connections;
    this.protocol = client.defaultProtocol;
    this.guard = new Guard(services.access, this, client.address);
    this.session = services.engine.openSession(this.guard);
    this.responses = new Responses(this, client.pushes);
  }

  /** Counts it against the limits on connections. The transport closes it if this returns a refusal. */
  open(identity?: Identity): ReplyError | undefined {
    const { connections, limits, isStopping } = this.services;
    if (isStopping()) return new ReplyError('UNAVAILABLE', 'the gateway is stopping');
    if (connections.size >= limits.maxConnections) {
      return new ReplyError('LIMIT', `the gateway already has ${limits.maxConnections} connections`);
    }
    const refusal = this.guard.enter(identity);
    if (!refusal) connections.add(this);
    return refusal;
  }

  /** Runs requests until there are none, or something has to be waited for. */
  resume(): void {
    if (this.isRunning || this.isClosed) return;
    this.isRunning = true;
    try {
      if (this.onRelief && !this.client.isCongested) this.reportRelief();
      while (this.mayStartRequest() && this.startRequest());
    } catch (error) {
      this.fail(error);
    }
    this.isRunning = false;
  }

  /** The client has gone or sends no more. What it sent still runs, up to a command that would block. */
  end(): void {
    this.hasEnded = true;
    if (this.endWait) this.close(CloseCode.normal, '');
    else this.resume();
  }

  /** Starts no further request, and closes once those under way are answered. */
  quit(): void {
    this.isQuitting = true;
    this.holds++;
    if (this.responses.pending === 0) this.close(CloseCode.normal, '');
  }

  /** Goes on with the current request once `value` is there. Later requests wait until it has. */
  after<T>(value: Eventually<T>, next: (value: T) => Answer): Answer {
    if (!(value instanceof Promise)) return next(value);
    this.holds++;
    return value.then((settled) => {
      const answer = this.isClosed ? null : next(settled);
      this.release();
      return answer;
    });
  }

  /** Goes on with the current request once all earlier ones are answered. Later ones wait for its answer. */
  alone(action: () => Answer): Answer {
    const run = (): Answer => this.after(action(), (reply) => reply);
    if (this.responses.pending <= 1) return run();
    const turn = new Promise<void>((resolve) => {
      this.onTurn = resolve;
    });
    return this.after(turn, run);
  }

  /** Answers when the client has read enough to be sent more, or has closed. */
  relief(): Eventually<void> {
    if (this.isClosed || !this.client.isCongested) return;
    return new Promise((resolve) => {
      this.onRelief ??= [];
      this.onRelief.push(resolve);
    });
  }

  beginTransaction(): Transaction {
    this.transaction ??= new Transaction(this.services.limits, this.guard);
    return this.transaction;
  }

  endTransaction(): void {
    this.transaction?.end();
    this.transaction = undefined;
    this.session.unwatch();
  }

  /** Ends a blocked command. The watch goes with the session, so the transaction must not commit. */
  replaceSession(): void {
    this.session.close();
    this.session = this.services.engine.openSession(this.guard);
    if (this.transaction) this.transaction.isDoomed = true;
  }

  useProtocol(protocol: Protocol): void {
    this.protocol = protocol;
    this.client.useProtocol?.(protocol);
  }

  /** Drops its transaction and everything that it listens to. */
  forget(): void {
    this.endTransaction();
    this.subscriptions.clear();
    this.services.feeds.forget(this);
  }

  close(code: CloseCode, reason: string): void {
    if (this.isClosed) return;
    this.isClosed = true;
    this.forget();
    this.session.close();
    this.guard.leave();
    this.reportRelief();
    this.services.connections.delete(this);
    tally(this.services.counts.closesByCode, String(code));
    if (code !== CloseCode.normal && code !== CloseCode.restarting) {
      this.services.log.debug(
        { connection: this.id, address: this.client.address, code, reason },
        'closing a connection',
      );
    }
    this.client.close(code, reason);
  }

  send(request: Request, reply: Reply): void {
    if (this.isClosed) return;
    if (reply instanceof ReplyError) countError(this.services.counts, reply);
    const { maxReplyBytes, pace } = this.guard;
    const limited = limitReply(request, reply, maxReplyBytes, pace);
    pace.spendBytes(this.client.reply(request, limited));
    if (this.isQuitting && this.responses.pending === 0) this.close(CloseCode.normal, '');
  }

  overflowed(): void {
    this.close(CloseCode.slowReader, 'reads too slowly');
  }

  private mayStartRequest(): boolean {
    if (this.holds > 0 || this.isClosed || this.responses.pending >= MAX_IN_FLIGHT) return false;
    return !this.client.isCongested && this.guard.pace.admits(this);
  }

  private startRequest(): boolean {
    const request = this.client.nextRequest();
    if (!request) {
      if (this.hasEnded) this.quit();
      return false;
    }
    this.services.counts.commands++;
    const slot = this.responses.reserve(request);
    const { pace } = this.guard;
    const answer = dispatch(this, request);
    if (answer instanceof Promise) this.settleLater(slot, answer);
    else this.responses.settle(slot, answer);
    pace.spendRequest();
    return true;
  }

  private settleLater(slot: Slot, answer: Promise<Reply>): void {
    answer
      .then((reply) => {
        this.responses.settle(slot, reply);
        if (this.responses.pending === 1) this.onTurn?.();
        this.resume();
      })
      .catch((error) => this.fail(error));
  }

  private release(): void {
    this.holds--;
    this.resume();
  }

  private reportRelief(): void {
    for (const resolve of this.onRelief ?? []) resolve();
    this.onRelief = undefined;
  }

  /** A fault of Keywire's own costs this connection and no other. */
  private fail(error: unknown): void {
    this.services.log.error({ err: error, connection: this.id }, 'a request failed unexpectedly');
    this.close(CloseCode.internalError, 'internal error');
  }
}
