import type { Bytes } from '../engine/bytes.ts';
import { callOf, type Session } from '../engine/engine.ts';
import { all, andThen, type Eventually, ReplyError } from '../engine/reply.ts';
import { SetMap } from '../engine/set-map.ts';
import { askInChunks } from './chunks.ts';

/** Questions of who is in which `memberOf` set, asked together and each only once. */
export class Memberships {
  private readonly asked = new SetMap<Bytes, Bytes>();
  private readonly confirmed = new SetMap<Bytes, Bytes>();

  want(sets: readonly Bytes[], user: Bytes): void {
    for (const set of sets) this.asked.add(set, user);
  }

  /** Returns the engine's failure, if it could not answer. */
  ask(session: Session): Eventually<ReplyError | undefined> {
    const answers = [...this.asked].map(([set, users]) =>
      askInChunks(
        [...users],
        (chunk) => session.run(callOf('SMISMEMBER', set, ...chunk)),
        (user, isMember) => isMember === 1 && this.confirmed.add(set, user),
      ),
    );
    // A key of another type is a set that holds nobody.
    return andThen(all(answers), (errors) => errors.find((e) => e instanceof ReplyError && e.code !== 'WRONGTYPE'));
  }

  holds(sets: readonly Bytes[], user: Bytes): boolean {
    return sets.some((set) => this.confirmed.get(set)?.has(user));
  }
}
