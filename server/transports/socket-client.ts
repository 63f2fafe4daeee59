import type { Socket } from 'node:net';
import type { Connection } from '../connection/connection.ts';
import type { Services } from '../connection/services.ts';
import { Outbox, type OutboxOwner } from '../delivery/outbox.ts';
import type { Run } from '../delivery/run.ts';
import { Inbox, type Source } from './inbox.ts';

/** What the transports that hold a socket have in common: flow control in both directions. */
export abstract class SocketClient implements OutboxOwner {
  abstract readonly connection: Connection;
  abstract readonly isOpen: boolean;
  readonly inbox: Inbox;
  readonly outbox: Outbox;

  constructor(
    services: Services,
    readonly socket: Socket,
    source: Source,
    emptyRun: Run,
  ) {
    this.inbox = new Inbox(source);
    this.outbox = new Outbox(socket, emptyRun, services.limits.maxQueuedBytes, this);
  }

  get isCongested(): boolean {
    return this.outbox.isCongested;
  }

  receive(data: Buffer): void {
    if (this.connection.isClosed) return;
    this.inbox.add(data);
    this.connection.resume();
    this.inbox.adjust();
  }

  countRead(chunk: Buffer): void {
    const { guard } = this.connection;
    guard.account?.countRead(guard, chunk.length);
  }

  holdReads(isHeld: boolean): void {
    this.inbox.hold(isHeld);
  }

  relieved(): void {
    this.connection.resume();
  }

  overflowed(): void {
    this.connection.overflowed();
  }

  protected takeInput(): Buffer | undefined {
    const input = this.inbox.take();
    if (input) this.connection.guard.pace.spendBytes(input.length);
    return input;
  }
}
