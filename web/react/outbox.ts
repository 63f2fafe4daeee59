import type { Client } from '../client/index.ts';
import { randomKey } from '../client/posts.ts';
import { Signal } from '../client/signal.ts';
import type { StoredPost, UnsentPost } from './post.ts';
import { Store } from './store.ts';

type Letter = UnsentPost & { feed: string };

/** A client's unsent posts. They outlive the component that made them, and every view of their feed shows them. */
export class Outbox extends Store<{ letters: readonly Letter[] }> {
  static readonly #byClient = new WeakMap<Client, Outbox>();
  /** A post was stored. Comes just before it leaves `letters`. */
  readonly stored = new Signal<StoredPost & { feed: string }>();
  readonly #client: Client;

  static of(client: Client): Outbox {
    const outbox = Outbox.#byClient.get(client) ?? new Outbox(client);
    Outbox.#byClient.set(client, outbox);
    return outbox;
  }

  private constructor(client: Client) {
    super({ letters: [] });
    this.#client = client;
  }

  find(key: string | undefined): Letter | undefined {
    return this.state.letters.find((letter) => letter.key === key);
  }

  post(feed: string, data: string): void {
    const from = this.#client.identity?.user ?? null;
    this.#send({ feed, data, key: randomKey(), from, at: Date.now(), editedAt: null, id: null, status: 'pending' });
  }

  retry(key: string): void {
    const letter = this.find(key);
    if (letter?.status === 'failed') this.#send({ ...letter, status: 'pending', error: undefined });
  }

  discard(key: string): void {
    if (this.find(key)?.status === 'failed') this.#remove(key);
  }

  async #send(letter: Letter): Promise<void> {
    const { feed, data, key } = letter;
    this.update({ letters: [...this.state.letters.filter((other) => other.key !== key), letter] });
    try {
      const id = await this.#client.post(feed, data, { key });
      this.stored.emit({ ...letter, id, from: this.#client.identity?.user ?? null, status: 'sent' });
      this.#remove(key);
    } catch (error) {
      const failed: Letter = { ...letter, status: 'failed', error: error as Error };
      this.update({ letters: this.state.letters.map((other) => (other.key === key ? failed : other)) });
    }
  }

  #remove(key: string): void {
    this.update({ letters: this.state.letters.filter((letter) => letter.key !== key) });
  }
}
