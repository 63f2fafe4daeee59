import type { Bytes } from '../engine/bytes.ts';
import { type EngineListener, RESERVED_PREFIX, type TopicKind } from '../engine/engine.ts';
import { SetMap } from '../engine/set-map.ts';
import type { Push, Subscriber } from './push.ts';

/** Who on this gateway listens to what. The engine has matched patterns already, so it only looks up names. */
export class Hub implements EngineListener {
  /** Copies of messages handed out so far. */
  delivered = 0;
  private readonly subscribers = { channel: new SetMap<Bytes, Subscriber>(), pattern: new SetMap<Bytes, Subscriber>() };

  add(kind: TopicKind, name: Bytes, subscriber: Subscriber): void {
    this.subscribers[kind].add(name, subscriber);
  }

  remove(kind: TopicKind, name: Bytes, subscriber: Subscriber): void {
    this.subscribers[kind].remove(name, subscriber);
  }

  /** How many names have a subscriber, apart from Keywire's own. */
  size(kind: TopicKind): number {
    let count = 0;
    for (const name of this.subscribers[kind].keys()) if (!name.startsWith(RESERVED_PREFIX)) count++;
    return count;
  }

  message(channel: Bytes, data: Bytes): void {
    const subscribers = this.subscribers.channel.get(channel);
    if (subscribers) this.deliver(subscribers, { type: 'message', channel, data });
  }

  patternMessage(pattern: Bytes, channel: Bytes, data: Bytes): void {
    const subscribers = this.subscribers.pattern.get(pattern);
    if (subscribers) this.deliver(subscribers, { type: 'pmessage', pattern, channel, data });
  }

  gap(): void {
    const everyone = new Set<Subscriber>();
    for (const byName of Object.values(this.subscribers)) {
      for (const subscribers of byName.values()) for (const subscriber of subscribers) everyone.add(subscriber);
    }
    this.deliver(everyone, { type: 'gap' });
  }

  private deliver(subscribers: ReadonlySet<Subscriber>, frame: Push): void {
    this.delivered += subscribers.size;
    for (const subscriber of subscribers) subscriber.push(frame);
  }
}
