import type { Argument, Calls } from './calls.ts';
import type { Link } from './link.ts';
import { shapeResult } from './results.ts';
import { type Stop, tellEach } from './signal.ts';
import { type Ask, type Listener, type Topic, Topics } from './topics.ts';

/** Each present user's state. The same map is updated in place: copy it to keep it. */
export type Members = ReadonlyMap<string, string | null>;

export interface Membership {
  /** Sets this user's state. With `forMs` it then returns to null; without, it is restored after a break. */
  setState(state: string | null, forMs?: number): void;
  leave: Stop;
}

interface Member extends Listener {
  onChange(members: Members): void;
}

interface Roster {
  members: Map<string, string | null>;
  /** The arguments that restore a lasting state. */
  lasting: Argument[];
  /** Sends on behalf of the latest start. */
  ask: Ask;
}

type Room = Topic<Member> & Partial<Roster>;

export class Presence extends Topics<Member, Roster> {
  readonly #link: Link;

  constructor(link: Link, calls: Calls) {
    super(link, calls, 'feed', 'PRESENCE.LEAVE');
    this.#link = link;
    link.pushes.on((frame) => {
      if (frame.type !== 'presence') return;
      const room = this.topics.get(frame.feed);
      const members = room?.members;
      if (!members) return;
      if (frame.event === 'leave') members.delete(frame.user);
      else members.set(frame.user, frame.state);
      tellEach(room.listeners, ({ onChange }) => onChange(members));
    });
  }

  join(name: string, onChange: Member['onChange'], { onReady, onError }: Listener): Membership {
    const member: Member = {
      onChange,
      onError,
      onReady: () => {
        onChange(room()?.members as Members);
        onReady?.();
      },
    };
    const room = (): Room | undefined => this.topics.get(name);
    return {
      leave: this.add(name, member),
      setState: (state, forMs) => {
        const joined = room();
        if (!joined?.listeners.has(member)) return;
        // The protocol has no word for null, but a state that expires at once ends there.
        const args = state === null ? ['', 'PX', 1] : forMs ? [state, 'PX', forMs] : [state];
        joined.lasting = forMs ? [] : args;
        if (this.#link.status === 'online') joined.ask?.('PRESENCE.JOIN', args);
      },
    };
  }

  protected start(room: Room, ask: Ask): void {
    room.ask = ask;
    ask('PRESENCE.JOIN', room.lasting ?? []);
    ask('PRESENCE.LIST', [], (list) => {
      room.members = new Map(Object.entries(shapeResult('PRESENCE.LIST', [], list) as Record<string, string | null>));
      this.ready(room);
    });
  }
}
