import { randomUUID } from 'node:crypto';
import type { Bytes } from '../engine/bytes.ts';
import { callOf, RESERVED_PREFIX, type Session, type Step, type StepCall } from '../engine/engine.ts';
import { type Eventually, OK, type Reply, ReplyError } from '../engine/reply.ts';
import { askInChunks } from './chunks.ts';
import type { Identity } from './identity.ts';

/** A hash from user to the time of their latest revocation, in milliseconds. */
const TIMES_KEY = `${RESERVED_PREFIX}revoked`;
/** Changes with every revocation, so that a gateway finds out with one small read. */
const VERSION_KEY = `${RESERVED_PREFIX}revoked:version`;

const revokeStep: Step = {
  writes: 'grows',
  lua: `redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
return redis.call('SET', KEYS[2], ARGV[3])`,
  run(redis, [times, version], [user, at, newVersion]) {
    redis('HSET', times, user, at);
    redis('SET', version, newVersion);
    return OK;
  },
};

export const revokeCall = (user: Bytes, now: number): StepCall => ({
  step: revokeStep,
  keys: [TIMES_KEY, VERSION_KEY],
  args: [user, String(now), randomUUID()],
});

export const isRevoked = ({ claims }: Identity, revokedAt: number): boolean => (claims?.iat ?? 0) * 1000 <= revokedAt;

/** Reads what `ACCESS.REVOKE` has stored, through any gateway. */
export class Revocations {
  private version: Reply = null;
  private roundsDue = 0;

  constructor(private readonly session: Session) {}

  lookUp(users: Bytes[], found: (user: Bytes, revokedAt: number) => void): Eventually<ReplyError | undefined> {
    return askInChunks(
      users,
      (chunk) => this.session.run(callOf('HMGET', TIMES_KEY, ...chunk)),
      (user, at) => at !== null && found(user, Number(at)),
    );
  }

  /** Looks the users up, if anyone has been revoked lately. */
  async poll(users: () => Bytes[], found: (user: Bytes, revokedAt: number) => void): Promise<void> {
    const version = await this.session.run(callOf('GET', VERSION_KEY));
    if (version instanceof ReplyError) return;
    // The second round finds a user whose sign-in was under way during the first.
    if (version !== this.version) this.roundsDue = 2;
    this.version = version;
    if (this.roundsDue > 0 && !(await this.lookUp(users(), found))) this.roundsDue--;
  }
}
