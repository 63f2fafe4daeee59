import type { Push, Subscriber } from '../delivery/push.ts';
import type { Reply } from '../engine/reply.ts';
import type { Request } from './client.ts';

/** With this many pushes held back, the connection counts as a slow reader. */
const MAX_HELD_PUSHES = 200_000;

/** The place of one reply in the order. */
export class Slot {
  reply: Reply | undefined = undefined;
  /** The pushes that go out right after it. */
  followers: Push[] | undefined = undefined;
  next: Slot | undefined = undefined;

  constructor(readonly request: Request) {}
}

interface Outlet {
  send(request: Request, reply: Reply): void;
  overflowed(): void;
}

/** Puts one connection's replies in request order, however their answers arrive, and fits its pushes in. */
export class Responses implements Subscriber {
  /** How many replies are not sent yet. */
  pending = 0;
  private first: Slot | undefined;
  private last: Slot | undefined;
  /** The followers of the latest slot that has any. */
  private held: Push[] | undefined;

  constructor(
    private readonly outlet: Outlet,
    private readonly pushes: Subscriber | undefined,
  ) {}

  reserve(request: Request): Slot {
    const slot = new Slot(request);
    if (this.last) this.last.next = slot;
    else this.first = slot;
    this.last = slot;
    this.pending++;
    return slot;
  }

  /** From now on, pushes wait for the reply to the latest request. */
  holdPushes(): void {
    if (!this.last) return;
    this.last.followers ??= [];
    this.held = this.last.followers;
  }

  settle(slot: Slot, reply: Reply): void {
    slot.reply = reply;
    while (this.first?.reply !== undefined) {
      const { request, reply, followers, next } = this.first;
      this.first = next;
      if (!next) this.last = undefined;
      this.pending--;
      this.outlet.send(request, reply);
      if (followers === this.held) this.held = undefined;
      if (followers) for (const frame of followers) this.pushes?.push(frame);
    }
  }

  push(frame: Push): void {
    if (!this.held) this.pushes?.push(frame);
    else if (this.held.push(frame) === MAX_HELD_PUSHES) this.outlet.overflowed();
  }
}
