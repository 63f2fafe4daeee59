import type { Logger } from '../../environment.ts';
import type { Bytes } from '../bytes.ts';
import type { EngineListener, TopicKind } from '../engine.ts';
import { type Eventually, type Reply, ReplyError } from '../reply.ts';
import { Topics } from '../topics.ts';
import type { Link } from './link.ts';
import { SubscriberLink } from './subscriber-link.ts';
import { isUnavailable, unavailable } from './wire.ts';

const KINDS = ['channel', 'pattern'] as const;

/** Keeps one subscription in Redis for each name that any of this gateway's sockets wants. */
export class Subscriptions {
  readonly topics = new Topics();
  private upstream: SubscriberLink | undefined;
  /** The latest change to each name that Redis has not confirmed. */
  private readonly changes = { channel: new Map<Bytes, Promise<Reply>>(), pattern: new Map<Bytes, Promise<Reply>>() };
  /** The round trip that has not set out yet, and so serves everyone who asks before it does. */
  private nextRoundTrip: Promise<void> | undefined;

  constructor(
    private readonly listener: EngineListener,
    private readonly log: Logger,
  ) {}

  get isLive(): boolean {
    return this.upstream?.link.isOpen === true;
  }

  /** Moves every subscription to a new link. */
  async restore(link: Link): Promise<void> {
    this.upstream = new SubscriberLink(link, this.listener);
    const changes = KINDS.flatMap((kind) => this.topics.names(kind).map((name) => this.change(kind, name)));
    const refusals = (await Promise.all(changes)).filter((reply) => reply instanceof ReplyError);
    if (link.isOpen && refusals.length > 0) {
      this.log.error({ count: refusals.length, code: refusals[0].code }, 'Redis refused to restore some subscriptions');
    }
  }

  async subscribe(kind: TopicKind, names: readonly Bytes[]): Promise<ReplyError | undefined> {
    const link = this.upstream?.link;
    if (!link?.isOpen) return unavailable('Redis is not connected');
    const counted: Bytes[] = [];
    try {
      const changes: Promise<Reply>[] = [];
      for (const name of names) {
        const change = this.topics.add(kind, name) ? this.change(kind, name) : this.changes[kind].get(name);
        counted.push(name);
        if (change) changes.push(change);
      }
      const [replies] = await Promise.all([Promise.all(changes), this.caughtUp()]);
      if (!link.isOpen) throw unavailable('the link to Redis was lost');
      for (const reply of replies) if (reply instanceof ReplyError) throw reply;
      return undefined;
    } catch (error) {
      this.unsubscribe(kind, counted);
      if (error instanceof ReplyError) return error;
      throw error;
    }
  }

  unsubscribe(kind: TopicKind, names: readonly Bytes[]): void {
    for (const name of names) if (this.topics.remove(kind, name)) this.change(kind, name);
  }

  /** Redis answers a PING behind every message that it has already sent this link. */
  caughtUp(): Eventually<void> {
    if (!this.isLive) return undefined;
    this.nextRoundTrip ??= new Promise((resolve) => {
      setImmediate(async () => {
        this.nextRoundTrip = undefined;
        await this.upstream?.link.send(['PING']);
        resolve();
      });
    });
    return this.nextRoundTrip;
  }

  /** What to wait for until Redis's view of one channel, or of all, is the same as `topics`. */
  settling(channel?: Bytes): Promise<unknown> | undefined {
    const { channel: channels, pattern: patterns } = this.changes;
    if (channels.size === 0 && patterns.size === 0) return undefined;
    if (channel !== undefined && patterns.size === 0) return channels.get(channel);
    // A name has at most one change under way, and the last word on it waits behind that one.
    return Promise.resolve(this.caughtUp()).then(() => this.caughtUp());
  }

  private change(kind: TopicKind, name: Bytes): Promise<Reply> {
    const changes = this.changes[kind];
    const apply = (): Promise<Reply> => this.apply(kind, name);
    const change = (changes.get(name)?.then(apply) ?? apply()).then((reply) => {
      if (changes.get(name) === change) changes.delete(name);
      return reply;
    });
    changes.set(name, change);
    return change;
  }

  private async apply(kind: TopicKind, name: Bytes): Promise<Reply> {
    const { upstream } = this;
    const reply = (await upstream?.set(kind, name, this.topics.count(kind, name) > 0)) ?? null;
    // Nobody would make this change again, so the link is replaced by one that matches `topics`.
    if (isUnavailable(reply)) upstream?.link.close('Redis is too busy to change a subscription');
    return reply;
  }
}
