import { useEffect, useMemo } from 'react';
import type { Client, Members, Membership, Stop } from '../client/index.ts';
import { useKeywire } from './provider.tsx';
import { Store, useStore } from './store.ts';

const TYPING = 'typing';
const TYPING_LASTS_MS = 5000;
const TYPING_RENEWED_MS = 2000;

interface PresenceState {
  /** Everyone present, this user included, each with their state. */
  members: Members;
  /** The other users who are typing. */
  typing: string[];
  error?: Error;
}

export interface Presence extends PresenceState {
  setState: Membership['setState'];
  /** Call it on every keystroke, and with false on sending. It takes the place of the user's state, and times out. */
  setTyping(isTyping: boolean): void;
}

class PresenceView extends Store<PresenceState> {
  #membership?: Membership;
  #typedAt = 0;

  open(client: Client, feed: string): Stop {
    const onChange = (members: Members): void => {
      const typing = [...members.keys()].filter(
        (user) => members.get(user) === TYPING && user !== client.identity?.user,
      );
      this.update({ members: new Map(members), typing, error: undefined });
    };
    this.#membership = client.join(feed, onChange, { onError: (error) => this.update({ ...this.initial, error }) });
    return this.#membership.leave;
  }

  readonly setState: Membership['setState'] = (state, forMs) => this.#membership?.setState(state, forMs);

  readonly setTyping = (isTyping: boolean): void => {
    const sinceMs = Date.now() - this.#typedAt;
    if (isTyping ? sinceMs < TYPING_RENEWED_MS : sinceMs > TYPING_LASTS_MS) return;
    this.#typedAt = isTyping ? Date.now() : 0;
    this.setState(isTyping ? TYPING : null, TYPING_LASTS_MS);
  };
}

/** Shows the user as present in a feed while the component is mounted. */
export function usePresence(feed: string): Presence {
  const client = useKeywire();
  const view = useMemo(() => new PresenceView({ members: new Map(), typing: [] }), [client, feed]);
  useEffect(() => view.open(client, feed), [view, client, feed]);
  return { ...useStore(view), setState: view.setState, setTyping: view.setTyping };
}
