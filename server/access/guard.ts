import { getHeapStatistics } from 'node:v8';
import { CloseCode } from '../../shared/protocol/codes.ts';
import type { CommandCall, Session } from '../engine/engine.ts';
import { andThen, type Eventually, ReplyError } from '../engine/reply.ts';
import { MAX_TIMER_MS } from '../environment.ts';
import type { Access } from './access.ts';
import { type Account, type Member, networkOf } from './accounts.ts';
import { Check } from './check.ts';
import { type Grant, Grants } from './grants.ts';
import { Identity } from './identity.ts';
import { Pace } from './pace.ts';
import type { Need } from './rules.ts';

/** Enough to sign in, and little more. */
const STRANGER_FRAME_BYTES = 16 * 1024;
/** Half of the longest string that V8 can build, or as much as a small heap has room to encode. */
const OPERATOR_REPLY_BYTES = Math.min(256 * 1024 * 1024, Math.floor(getHeapStatistics().heap_size_limit / 12));

export interface Guarded {
  readonly session: Session;
  readonly client: { holdReads?(isHeld: boolean): void };
  close(code: CloseCode, reason: string): void;
}

/** One connection's access: who it is, what it may do, how fast, and until when. */
export class Guard implements Member {
  identity = Identity.operator;
  pace = new Pace();
  account: Account | undefined;
  private userAccount: Account | undefined;
  private addressAccount: Account | undefined;
  private grants: Grants | undefined;
  private heldBytes = 0;
  private deadline: NodeJS.Timeout | undefined;

  constructor(
    private readonly access: Access,
    private readonly connection: Guarded,
    private readonly address: string,
  ) {}

  /** Not signed in, where no rule has any use for that. */
  private get isStranger(): boolean {
    return this.identity === Identity.anonymous && !this.access.rules.admitAnonymous;
  }

  get maxFrameBytes(): number {
    return this.isStranger ? STRANGER_FRAME_BYTES : this.access.limits.maxFrameBytes;
  }

  get maxReplyBytes(): number {
    return this.identity.isOperator ? OPERATOR_REPLY_BYTES : this.access.limits.maxReplyBytes;
  }

  /** What this connection's share of the engine is counted under. */
  get shareKey(): unknown {
    return this.account ?? this;
  }

  /** Starts as this identity. Returns the refusal when it has too many connections. */
  enter(identity = this.access.isSecured ? Identity.anonymous : Identity.operator): ReplyError | undefined {
    this.identity = Identity.anonymous;
    if (!identity.isOperator) {
      this.addressAccount = this.access.addresses.join(networkOf(this.address), this);
      if (!this.addressAccount) return tooMany('address', this.access.limits.maxConnectionsPerAddress);
    }
    return this.become(identity);
  }

  /** Signs out. Someone who never signed in keeps their deadline. */
  reset(): ReplyError | undefined {
    if (this.identity === Identity.anonymous) return undefined;
    this.leave();
    return this.enter();
  }

  /** Signs in or refreshes, and answers once the grants have been checked against the new identity. */
  signIn(identity: Identity): Eventually<ReplyError | undefined> {
    const { user, isOperator } = this.identity;
    const isSame = user === identity.user && isOperator === identity.isOperator;
    if (this.access.isSecured && this.identity !== Identity.anonymous && !isSame) {
      return new ReplyError('WRONGPASS', 'this connection is signed in as someone else; open another, or RESET it');
    }
    const refusal = this.become(identity);
    if (refusal || !this.grants) return refusal;
    this.grants.reassign(identity);
    return this.access.confirm([this.grants]).then(() => undefined);
  }

  check(call: CommandCall): Eventually<ReplyError | undefined> {
    return this.identity.isOperator ? undefined : this.newCheck().call(call).decide(this.connection.session);
  }

  checkAll(calls: readonly CommandCall[]): Eventually<ReplyError | undefined> {
    if (this.identity.isOperator) return undefined;
    return calls.reduce((check, call) => check.call(call), this.newCheck()).decide(this.connection.session);
  }

  /** For a permission that changes what a command does. False too when it cannot be checked. */
  allows(need: Need): Eventually<boolean> {
    return this.identity.isOperator || andThen(this.newCheck().need(need).decide(this.connection.session), (no) => !no);
  }

  /** Keeps checking access that was just allowed, until `release`. */
  hold(grant: Grant): void {
    if (this.identity.isOperator) return;
    this.grants ??= new Grants(this.access.rules, this.access.conditionalGrants, this.identity, (bytes) =>
      this.countHeld(bytes),
    );
    this.grants.add(grant);
  }

  release(grant: Grant): void {
    this.grants?.delete(grant);
  }

  /** Refuses to let a user's connections together hold this many bytes more, if that is too much. */
  holdingRefusal(bytes: number): ReplyError | undefined {
    const { maxHeldBytes } = this.access.limits;
    if (!this.account || this.account.heldBytes + bytes <= maxHeldBytes) return undefined;
    return new ReplyError(
      'LIMIT',
      `a user's subscriptions, watches and queued commands may take at most ${maxHeldBytes} bytes`,
    );
  }

  countHeld(bytes: number): void {
    this.heldBytes += bytes;
    if (this.account) this.account.heldBytes += bytes;
  }

  holdReads(isHeld: boolean): void {
    this.connection.client.holdReads?.(isHeld);
  }

  revoke(): void {
    this.connection.close(CloseCode.revoked, 'access revoked');
  }

  leave(): void {
    clearTimeout(this.deadline);
    this.grants?.clear();
    this.userAccount?.members.delete(this);
    this.addressAccount?.members.delete(this);
    this.userAccount = this.addressAccount = this.grants = undefined;
  }

  private newCheck(): Check {
    return new Check(this.access.rules, this.identity);
  }

  private become(identity: Identity): ReplyError | undefined {
    const { users, limits, clock } = this.access;
    if (identity.isOperator) {
      this.leave();
    } else if (identity.user !== null) {
      this.userAccount ??= users.join(identity.user, this);
      if (!this.userAccount) return tooMany('user', limits.maxConnectionsPerUser);
    }
    this.identity = identity;
    const { heldBytes } = this;
    this.countHeld(-heldBytes);
    this.account = this.userAccount ?? this.addressAccount;
    this.countHeld(heldBytes);
    this.pace = this.account?.pace ?? new Pace();
    clearTimeout(this.deadline);
    if (this.isStranger) this.closeAt(clock() + limits.authTimeoutMs, 'send AUTH first');
    else if (identity.claims?.exp !== undefined) this.closeAt(identity.claims.exp * 1000, 'token expired');
    return undefined;
  }

  private closeAt(time: number, reason: string): void {
    const delayMs = time - this.access.clock();
    this.deadline =
      delayMs > MAX_TIMER_MS
        ? setTimeout(() => this.closeAt(time, reason), MAX_TIMER_MS)
        : setTimeout(() => this.connection.close(CloseCode.unauthenticated, reason), Math.max(0, delayMs));
  }
}

const tooMany = (owner: string, limit: number): ReplyError =>
  new ReplyError('LIMIT', `this ${owner} already has ${limit} connections`);
