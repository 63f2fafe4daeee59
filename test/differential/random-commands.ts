import { createHash } from 'node:crypto';
import { junk, keysByType, pools, templates, weights } from './generators.ts';
import { scripts } from './scripts.ts';

/** Expiries lie whole steps apart, so that the time a run takes cannot change how they compare. */
export const EXPIRY_STEP_MS = 1_000_000;

export const shas = scripts.map((script) => createHash('sha1').update(script).digest('hex'));

/** With an argument spoilt, these would do something that two servers need not do alike. */
const isFragile = ([name, ...args]) =>
  /^(H?INCRBYFLOAT|SPOP|.RAND(MEMBER|FIELD)|.?SCAN|EVAL|EVALSHA|SCRIPT|P?(UN)?SUBSCRIBE)$/.test(name) ||
  (name === 'ZADD' && args[0] === 'names');

export class RandomCommands {
  #state;
  #lastMs = 0;
  #steps = 0;
  #names = Object.keys(templates).flatMap((name) => Array(5 * (weights[name] ?? 1)).fill(name));

  constructor(seed, startMs) {
    this.#state = Math.imul(seed, 0x9e3779b1);
    this.startMs = startMs;
  }

  chance(probability) {
    return this.#fraction() < probability;
  }

  pick(items) {
    return items[Math.floor(this.#fraction() * items.length)];
  }

  next(name = this.pick(this.#names)) {
    const words = this.#expand(templates[name]).split(' ').filter(Boolean);
    const command = [name, ...words.map((word) => (word[0] === '$' ? this.#draw(word.slice(1)) : word))];
    if (isFragile(command) || !this.chance(0.1)) return command;
    const place = 1 + Math.floor(this.#fraction() * command.length);
    return command.toSpliced(place, this.pick([0, 1, 1]), ...this.pick([[], [this.pick(junk)]]));
  }

  #expand(template) {
    const innermost = /([([{])([^()[\]{}]*)[)\]}]/;
    const repeat = /\{([^{}]*)\}/g;
    let text = template.replace(repeat, (_, part) => `${part} `.repeat(this.pick([1, 2, 3])));
    while (innermost.test(text)) {
      text = text.replace(innermost, (_, bracket, choices) =>
        bracket === '[' && this.chance(0.65) ? '' : this.pick(choices.split('|')),
      );
    }
    return text;
  }

  #draw(pool) {
    if (pool in keysByType) return this.pick(this.chance(0.05) ? pools.key : keysByType[pool]);
    if (pool in pools) return this.pick(pools[pool]);
    // Never the same twice, yet in no order.
    const laterMs = () => (1 + ((++this.#steps * 7919) % 100_003)) * EXPIRY_STEP_MS;
    const id = () => `${Math.max(0, this.#lastMs - this.pick([0, 1, 2, 3, 5, 8]))}${this.pick(['', '-0', '-1'])}`;
    const draws = {
      ms: laterMs,
      seconds: () => laterMs() / 1000,
      unixMs: () => this.startMs + laterMs(),
      unixSeconds: () => (this.startMs + laterMs()) / 1000,
      id,
      newId() {
        this.#lastMs += this.pick([0, 1]);
        return `${this.#lastMs}${this.pick(['', '-*', '-*', '-1'])}`;
      },
      idEdge: () => this.pick(['-', '+', id(), id(), `(${id()}`, '(18446744073709551615-18446744073709551615']),
      after: () => this.pick(['0', '$', id()]),
      script: () => this.pick(scripts),
      sha: () => this.pick(shas),
    };
    return String(draws[pool].call(this));
  }

  /** Mulberry32. */
  #fraction() {
    this.#state = (this.#state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(this.#state ^ (this.#state >>> 15), this.#state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  }
}
