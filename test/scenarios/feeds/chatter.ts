import { setTimeout as sleep } from 'node:timers/promises';
import { fieldsOf } from '../../support/feeds.ts';
import { TestSocket } from '../../support/socket.ts';

const RETRY_MS = 100;
const PASSING = ['UNAVAILABLE', 'UNCERTAIN'];

/** A chat client that does only what the protocol asks of one, and hides no hole or repeat. */
export class Chatter {
  /** Every entry and feed gap that it was sent, on all its sockets. */
  received = [];
  marks = {};
  present = new Set();
  /** The text of each post that was acknowledged, or null once its deletion was. */
  written = new Map();
  #cursor;
  #socket;
  #isStopped = false;

  constructor(name, feed, pickUrl) {
    Object.assign(this, { name, feed, pickUrl });
  }

  /** The surviving posts, as pairs of id and text. */
  get view() {
    const posts = new Map();
    for (const { id, data } of this.received) posts.set(id, data);
    return [...posts].filter(([, data]) => data !== null);
  }

  /** Resolves once it follows. From then on it reconnects by itself. */
  start() {
    this.#socket = this.#connect();
    return this.#socket;
  }

  stop() {
    this.#isStopped = true;
  }

  /** Sends a command about its feed until the answer is certain. */
  async insist(command, ...args) {
    while (!this.#isStopped) {
      const socket = await this.#socket;
      const frame = await socket?.request(command, this.feed, ...args).catch(() => undefined);
      if (frame && !PASSING.includes(frame.code)) return frame;
      await sleep(RETRY_MS);
    }
  }

  async #connect() {
    while (!this.#isStopped) {
      let socket = null;
      try {
        socket = await TestSocket.open(this.pickUrl());
        socket.ws.on('message', (text) => this.#hear(JSON.parse(text), socket));
        await socket.send('AUTH', this.name);
        await socket.send('FEED.FOLLOW', this.feed, ...(this.#cursor ? ['AFTER', this.#cursor] : []));
        await this.#reload(socket);
        socket.closed.then(() => this.start());
        return socket;
      } catch {
        socket?.ws.removeAllListeners('message').terminate();
        await sleep(RETRY_MS);
      }
    }
  }

  /** Its replies are named, so that `#hear` applies them in order with the pushes. */
  async #reload(socket) {
    for (const cmd of ['PRESENCE.JOIN', 'PRESENCE.LIST', 'FEED.MARKS']) {
      const { code } = await socket.sendRaw(JSON.stringify({ id: cmd, cmd, args: [this.feed] }));
      if (code) throw new Error(code);
    }
  }

  #hear(frame, socket) {
    const { type, id, result } = frame;
    if (frame.cursor) {
      this.received.push(frame);
      this.#cursor = frame.cursor;
    } else if (type === 'gap') this.#reload(socket).catch(() => socket.ws.terminate());
    else if (type === 'mark') this.#mark(frame.user, id);
    else if (type === 'presence') this.present[frame.event === 'leave' ? 'delete' : 'add'](frame.user);
    else if (type !== 'reply') return;
    else if (id === 'PRESENCE.LIST') this.present = new Set(Object.keys(fieldsOf(result)));
    else if (id === 'FEED.MARKS') for (const mark of Object.entries(fieldsOf(result))) this.#mark(...mark);
    else if (result !== 'OK') this.#cursor ??= result;
  }

  #mark(user, id) {
    if (id > (this.marks[user] ?? '')) this.marks[user] = id;
  }
}
