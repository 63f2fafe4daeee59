import { type Bytes, toBuffer, toText } from '../bytes.ts';
import { type EngineListener, RESERVED_PREFIX, type TopicKind } from '../engine.ts';
import { Glob } from '../glob.ts';
import type { Reply } from '../reply.ts';
import type { Client, Link } from './link.ts';

type Hear = (data: Buffer, channel: Buffer) => void;

const API = {
  channel: { subscribe: 'subscribe', unsubscribe: 'unsubscribe', listeners: 'CHANNELS' },
  pattern: { subscribe: 'pSubscribe', unsubscribe: 'pUnsubscribe', listeners: 'PATTERNS' },
} as const;

const REPLACEMENT_CHARACTER = '\ufffd';

/** Subscribes one link to names of any bytes, and hands what it hears to the listener. */
export class SubscriberLink {
  /** Names that are not UTF-8, grouped by the text that they read as, each with the buffer that stands for it. */
  private readonly binaryNames = {
    channel: new Map<string, Map<Bytes, Buffer>>(),
    pattern: new Map<string, Map<Bytes, Buffer>>(),
  };

  constructor(
    readonly link: Link,
    private readonly listener: EngineListener,
  ) {}

  /** Changes to one name must not overlap, or the client loses track of it. */
  set(kind: TopicKind, name: Bytes, isWanted: boolean): Promise<Reply> {
    const text = toText(name);
    return this.link.ask((client) => {
      if (text.includes(REPLACEMENT_CHARACTER)) return this.setBinary(client, kind, name, isWanted);
      // In a list, because the client takes a lone empty name to mean every name.
      if (!isWanted) return client[API[kind].unsubscribe]([text]);
      if (client.getPubSubListeners(API[kind].listeners).has(text)) return Promise.resolve();
      const hear: Hear =
        kind === 'channel'
          ? (data) => this.hearChannel(name, data)
          : (data, channel) => this.hearPattern(name, channel, data);
      return client[API[kind].subscribe](text, hear, true);
    });
  }

  private hearChannel(channel: Bytes, data: Buffer): void {
    this.link.heard();
    this.listener.message(channel, data.toString('latin1'));
  }

  private hearPattern(pattern: Bytes, channelBytes: Buffer, data: Buffer): void {
    this.link.heard();
    const channel = channelBytes.toString('latin1');
    if (!channel.startsWith(RESERVED_PREFIX)) this.listener.patternMessage(pattern, channel, data.toString('latin1'));
  }

  /**
   * The client sends a buffer's bytes faithfully, but looks for a message's listener under the name
   * read as UTF-8. So the subscription is made with the buffer, and the listener is filed under the text.
   */
  private setBinary(client: Client, kind: TopicKind, name: Bytes, isWanted: boolean): Promise<void> {
    const text = toText(name);
    const listeners = client.getPubSubListeners(API[kind].listeners);
    const group = this.binaryNames[kind].get(text) ?? new Map<Bytes, Buffer>();
    const buffer = group.get(name) ?? toBuffer(name);
    if (group.size === 0) {
      this.binaryNames[kind].set(text, group);
      listeners.set(text, {
        unsubscribing: false,
        buffers: new Set([this.hearGroup(kind, group)]),
        strings: new Set(),
      });
    }
    if (isWanted) group.set(name, buffer);
    else group.delete(name);
    if (group.size === 0) {
      this.binaryNames[kind].delete(text);
      listeners.delete(text);
    }
    const names = [buffer as unknown as string];
    return isWanted ? client[API[kind].subscribe](names, () => {}, true) : client[API[kind].unsubscribe](names);
  }

  private hearGroup(kind: TopicKind, group: ReadonlyMap<Bytes, Buffer>): Hear {
    if (kind === 'channel') return (data, channel) => this.hearChannel(channel.toString('latin1'), data);
    // Redis sends one copy per matching pattern, in a row, so the patterns that match take turns.
    let copies = 0;
    return (data, channel) => {
      const matching = [...group.keys()].filter((pattern) => new Glob(pattern).matches(channel.toString('latin1')));
      if (matching.length > 0) this.hearPattern(matching[copies++ % matching.length], channel, data);
    };
  }
}
