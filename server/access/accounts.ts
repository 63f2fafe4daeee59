import { afterThisTurn, currentTurn } from '../delivery/turn.ts';
import type { Identity } from './identity.ts';
import { Pace, type Rates } from './pace.ts';

const READ_BYTES_PER_TURN = 48 * 1024;

/** A connection, as its account sees it. */
export interface Member {
  readonly identity: Identity;
  /** The account that it spends from: its user's, or else its address's. */
  readonly account: Account | undefined;
  holdReads(isHeld: boolean): void;
  revoke(): void;
}

/** What the connections of one user, or of one address, have in common. */
export class Account {
  readonly members = new Set<Member>();
  /** The memory that its subscriptions, watches and queued commands take. */
  heldBytes = 0;
  private turn = -1;
  private bytesRead = 0;

  constructor(readonly pace: Pace) {}

  /**
   * Bounds what is read from all of its sockets in one turn. Splitting bytes into frames comes before any
   * request is counted, so a hundred sockets full of tiny frames would otherwise hold up everyone.
   */
  countRead(reader: Member, bytes: number): void {
    this.bytesRead = (this.turn === currentTurn() ? this.bytesRead : 0) + bytes;
    this.turn = currentTurn();
    if (this.bytesRead < READ_BYTES_PER_TURN) return;
    // It goes to the back, so that the sockets take turns. One that is closing is held too.
    const isMember = this.members.delete(reader);
    const held = [...this.members, reader].filter(({ account }) => account === this);
    if (isMember) this.members.add(reader);
    for (const member of held) member.holdReads(true);
    afterThisTurn(() => {
      for (const member of held) member.holdReads(false);
    });
  }
}

export class Accounts {
  private readonly byName = new Map<string, Account>();

  constructor(
    private readonly maxMembers: number,
    private readonly rates: Rates,
    private readonly onPause: () => void,
  ) {}

  /** Returns nothing when the account is full. */
  join(name: string, member: Member): Account | undefined {
    const account = this.byName.get(name) ?? new Account(new Pace(this.rates, this.onPause));
    if (account.members.size >= this.maxMembers) return undefined;
    this.byName.set(name, account);
    account.members.add(member);
    return account;
  }

  names(): string[] {
    return [...this.byName.keys()];
  }

  membersOf(name: string): Member[] {
    return [...(this.byName.get(name)?.members ?? [])];
  }

  /** An account outlives its connections until it is paid off, so that reconnecting earns no new burst. */
  prune(): void {
    for (const [name, { members, pace }] of this.byName) {
      if (members.size === 0 && pace.isPaidOff) this.byName.delete(name);
    }
  }
}

/** One IPv6 customer holds a whole /64, so that counts as one address. */
export function networkOf(address: string): string {
  if (address.includes('.')) return address.replace(/^::ffff:/i, '');
  const [head, tail = []] = address.split('::').map((half) => half.split(':').filter(Boolean));
  return [...head, ...Array(Math.max(0, 8 - head.length - tail.length)).fill('0'), ...tail].slice(0, 4).join(':');
}
