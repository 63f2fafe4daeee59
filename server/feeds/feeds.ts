import { setImmediate } from 'node:timers/promises';
import type { Bytes } from '../engine/bytes.ts';
import type { Session } from '../engine/engine.ts';
import { type Answer, all, andThen, type Eventually, OK } from '../engine/reply.ts';
import { Attendee, type FeedConnection } from './attendee.ts';
import { type Beginning, Follower } from './follower.ts';
import { Hooks } from './hooks.ts';
import { Listeners } from './listeners.ts';
import type { FeedOptions } from './options.ts';
import { Presence } from './presence/presence.ts';
import { type FeedServices, repeat } from './services.ts';
import { channelOf } from './store/layout.ts';
import { Store } from './store/store.ts';
import { Tail } from './tail.ts';

const SWEEP_INTERVAL_MS = 1000;
const WIPE_CHECK_INTERVAL_MS = 2000;
const WIPE_CHECK_BATCH = 1000;

const seesReceipts = ({ guard }: FeedConnection, feed: Bytes): Eventually<boolean> =>
  guard.allows({ permission: 'receipts', name: feed });

/** This gateway's feeds and presence. */
export class Feeds {
  readonly store: Store;
  readonly hooks: Hooks;
  private readonly session: Session;
  private readonly presence: Presence;
  private readonly tails: Listeners<Tail>;
  private readonly attendees = new Map<FeedConnection, Attendee>();
  private readonly chores: (() => void)[];

  constructor(
    private readonly services: FeedServices,
    options: FeedOptions,
  ) {
    const { engine, clock, log } = services;
    this.session = engine.openSession({ shareKey: this });
    this.store = new Store(this.session, clock, options.retention);
    this.hooks = new Hooks(options, log);
    this.presence = new Presence(services, this.session);
    this.tails = new Listeners(services, channelOf, (feed) => new Tail(feed, services, this.store));
    this.chores = [
      repeat(SWEEP_INTERVAL_MS, log, () => this.store.sweep()),
      repeat(WIPE_CHECK_INTERVAL_MS, log, () => this.checkForWipes()),
    ];
  }

  follow(connection: FeedConnection, feed: Bytes, beginning: Beginning): Answer {
    const attendee = this.attendeeOf(connection);
    const refusal = attendee.follows.has(feed) ? undefined : attendee.refusal();
    if (refusal) return refusal;
    return andThen(seesReceipts(connection, feed), (hasReceipts) =>
      this.tails.open(feed, (tail) =>
        connection.isClosed ? null : new Follower(attendee, tail, this.tails).open(beginning, hasReceipts),
      ),
    );
  }

  /** What was published before the call still arrives. */
  unfollow(connection: FeedConnection, feed: Bytes): Answer {
    const follower = this.attendees.get(connection)?.follows.get(feed);
    if (!follower) return OK;
    return andThen(this.services.engine.caughtUp(), () => {
      follower.end();
      return OK;
    });
  }

  join(connection: FeedConnection, feed: Bytes, user: Bytes, record: Bytes | undefined): Answer {
    return this.presence.join(this.attendeeOf(connection), feed, user, record);
  }

  /** It cannot fail: what the engine has missed is made up for later. */
  leave(connection: FeedConnection, feed: Bytes): Answer {
    const member = this.attendees.get(connection)?.joins.get(feed);
    return andThen(member?.leave({ withGrace: false }), () => OK);
  }

  /** Call when a connection has signed in or refreshed its token, which may bring it more marks. */
  identify(connection: FeedConnection): Eventually<unknown> {
    const followers = [...(this.attendees.get(connection)?.follows.values() ?? [])];
    return all(followers.map((each) => andThen(seesReceipts(connection, each.name), (sees) => each.identify(sees))));
  }

  /** Ends a connection's follows and presence. */
  forget(connection: FeedConnection): void {
    const attendee = this.attendees.get(connection);
    if (!attendee) return;
    this.attendees.delete(connection);
    for (const follower of attendee.follows.values()) follower.end();
    for (const member of attendee.joins.values()) void member.leave({ withGrace: connection.isClosed });
  }

  /** Called after every connection has closed, and before the engine does. */
  async close(): Promise<void> {
    for (const stop of this.chores) stop();
    await this.presence.close();
    this.session.close();
  }

  private attendeeOf(connection: FeedConnection): Attendee {
    const attendee = this.attendees.get(connection) ?? new Attendee(connection, this.services);
    this.attendees.set(connection, attendee);
    return attendee;
  }

  /** `FLUSHALL` publishes nothing, and the followers of a quiet feed would not learn of it. */
  private async checkForWipes(): Promise<void> {
    const { byFeed } = this.tails;
    const feeds = [...byFeed.keys()];
    for (let start = 0; start < feeds.length; start += WIPE_CHECK_BATCH) {
      for (const feed of await this.store.findBlank(feeds.slice(start, start + WIPE_CHECK_BATCH))) {
        for (const follower of byFeed.get(feed)?.followers ?? []) follower.hearOfBlank();
      }
      await setImmediate();
    }
  }
}
