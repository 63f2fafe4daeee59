import { Pace, type Rates } from './pace.ts';

/** What the connections of one user, or of one address, have in common. */
export class Account<Member> {
  readonly members = new Set<Member>();
  readonly pace: Pace;

  constructor(rates: Rates) {
    this.pace = new Pace(rates);
  }
}

export class Accounts<Member> {
  private readonly byName = new Map<string, Account<Member>>();

  constructor(
    private readonly maxMembers: number,
    private readonly rates: Rates,
  ) {}

  /** Returns nothing when the account is full. */
  join(name: string, member: Member): Account<Member> | undefined {
    const account = this.byName.get(name) ?? new Account(this.rates);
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
