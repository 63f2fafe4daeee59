import { once } from 'node:events';
import { onTestFinished } from 'vitest';
import { WebSocket } from 'ws';

/** A real WebSocket that speaks the wire protocol and nothing more. */
export class TestSocket {
  /** Every frame received, in order. */
  frames = [];
  /** The pushes that `nextPush` and `takePushes` have not taken yet. */
  pushes = [];
  #awaitingReply = [];
  #awaitingPush = [];
  #nextId = 1;

  static async open(url, options) {
    const socket = new TestSocket(new WebSocket(url, options));
    onTestFinished(() => socket.ws.terminate());
    await once(socket.ws, 'open');
    return socket;
  }

  constructor(ws) {
    this.ws = ws;
    ws.on('error', () => {});
    ws.on('message', (text) => {
      for (const frame of [JSON.parse(text)].flat()) this.#receive(frame);
    });
    /** Resolves with the close code. */
    this.closed = new Promise((resolve) => ws.on('close', resolve));
    this.closed.then((code) => {
      const error = Object.assign(new Error(`the socket closed with ${code}`), { closeCode: code });
      for (const { reject } of [...this.#awaitingReply, ...this.#awaitingPush]) reject(error);
    });
  }

  /** Resolves with the result, or rejects with an error that has the frame's `code` and `message`. */
  async send(cmd, ...args) {
    const frame = await this.request(cmd, ...args);
    if (frame.type === 'error') throw Object.assign(new Error(frame.message), { code: frame.code });
    return frame.result;
  }

  /** Resolves with the whole reply or error frame. */
  request(cmd, ...args) {
    return this.sendRaw(JSON.stringify({ id: this.#nextId++, cmd, args }));
  }

  /** Sends a frame as it is, and resolves with the next reply or error frame. */
  sendRaw(data, options) {
    this.ws.send(data, options);
    return this.#next(this.#awaitingReply);
  }

  /** Sends commands in one frame, and resolves with their reply or error frames. */
  batch(commands) {
    this.ws.send(JSON.stringify(commands));
    return Promise.all(commands.map(() => this.#next(this.#awaitingReply)));
  }

  async transact(...commands) {
    const [, result] = await Promise.all([this.batch([['MULTI'], ...commands]), this.send('EXEC')]);
    return result;
  }

  async nextPush() {
    return this.pushes.shift() ?? this.#next(this.#awaitingPush);
  }

  nextPushes(count) {
    return Promise.all(Array.from({ length: count }, () => this.nextPush()));
  }

  /**
   * Takes every message published so far, and the other pushes that came before. Leaving a pattern
   * waits for the engine's messages, so this can show that nothing came, without a sleep.
   */
  async takePushes() {
    const pattern = 'test:barrier';
    await this.send('PUNSUBSCRIBE', pattern);
    return this.pushes.splice(0).filter((push) => push.pattern !== pattern);
  }

  close() {
    this.ws.close();
    return this.closed;
  }

  #next(line) {
    if (this.ws.readyState === WebSocket.CLOSED) return Promise.reject(new Error('the socket is closed'));
    return new Promise((resolve, reject) => line.push({ resolve, reject }));
  }

  #receive(frame) {
    this.frames.push(frame);
    if (frame.type === 'reply' || frame.type === 'error') this.#awaitingReply.shift()?.resolve(frame);
    else if (this.#awaitingPush.length > 0) this.#awaitingPush.shift().resolve(frame);
    else this.pushes.push(frame);
  }
}
