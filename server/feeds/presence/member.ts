import type { Grant } from '../../access/grants.ts';
import type { Push } from '../../delivery/push.ts';
import type { Bytes } from '../../engine/bytes.ts';
import type { Answer } from '../../engine/reply.ts';
import type { Attendee } from '../attendee.ts';
import type { Room } from './room.ts';

/** One socket that has joined one feed's presence. */
export class Member implements Grant {
  readonly permission = 'presence';
  readonly name: Bytes;
  private isSuspended = false;

  constructor(
    readonly attendee: Attendee,
    readonly room: Room,
    readonly user: Bytes,
  ) {
    this.name = room.feed;
  }

  /** Takes the place of the socket's earlier join, which was under another name. */
  enter(): void {
    const { attendee } = this;
    this.room.add(this);
    void attendee.joins.get(this.name)?.leave({ withGrace: false });
    attendee.joins.set(this.name, this);
    attendee.changed();
    attendee.connection.guard.hold(this);
  }

  leave({ withGrace }: { withGrace: boolean }): Answer {
    const { attendee } = this;
    if (attendee.joins.get(this.name) !== this) return null;
    attendee.joins.delete(this.name);
    attendee.changed();
    attendee.connection.guard.release(this);
    return this.room.remove(this, withGrace);
  }

  hear(frame: Push): void {
    if (!this.isSuspended) this.attendee.deliver(frame);
  }

  revoke(): void {
    void this.leave({ withGrace: false });
    this.attendee.notify({ type: 'revoked', feed: this.name });
  }

  suspend(): void {
    this.isSuspended = true;
  }

  resume(): void {
    this.isSuspended = false;
    this.attendee.notify({ type: 'gap' });
  }
}
