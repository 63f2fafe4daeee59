import { afterThisTurn, currentTurn } from '../delivery/turn.ts';
import { MAX_TIMER_MS } from '../environment.ts';

/** How far ahead of its rates a caller may run. */
const BURST_MS = 2000;
/** How long one caller's requests may run before the others get a turn. */
const SLICE_MS = 2;
/** For an operator, who has no rates to count. */
const REQUESTS_PER_CLOCK_READ = 4;

/** How many reads may await the engine: few at first and after a large reply, since their size is unknown. */
const READ_WINDOW = { least: 1, most: 256, largeReplyBytes: 64 * 1024 };

export interface Rates {
  readonly commandsPerSecond: number;
  readonly bytesPerSecond: number;
}

export interface Paced {
  resume(): void;
}

/**
 * Decides when a caller's requests may run, however many connections it has. It only ever delays:
 * refusing a `MULTI` would let the commands behind it run one by one.
 */
export class Pace {
  private turn = -1;
  private sliceEndsAt = 0;
  /** The latest reading of the clock, which is too costly to take for every count. */
  private now = 0;
  /** When what has been spent so far is paid off. */
  private commandsPaidAt = 0;
  private bytesPaidAt = 0;
  private unmetered = 0;
  private isResting = false;
  private lateReads = 0;
  private readWindow = READ_WINDOW.least;
  private line: Set<Paced> | undefined;

  /** Without rates, it only takes turns. */
  constructor(
    private readonly rates?: Rates,
    private readonly onPause?: () => void,
  ) {}

  get isPaidOff(): boolean {
    return Math.max(this.commandsPaidAt, this.bytesPaidAt) < performance.now();
  }

  /** If it may not start a request now, it is resumed when it may. */
  admits(connection: Paced): boolean {
    if (!this.isOpen) {
      this.line ??= new Set();
      this.line.add(connection);
      return false;
    }
    if (this.turn !== currentTurn()) {
      this.turn = currentTurn();
      this.now = performance.now();
      this.sliceEndsAt = this.now + SLICE_MS;
    }
    return true;
  }

  /** Counts a request that has just been started. */
  spendRequest(): void {
    if (!this.rates && ++this.unmetered < REQUESTS_PER_CLOCK_READ) return;
    this.unmetered = 0;
    const now = performance.now();
    this.now = now;
    if (this.rates) this.commandsPaidAt = Math.max(this.commandsPaidAt, now) + 1000 / this.rates.commandsPerSecond;
    this.restIfDue(now);
  }

  spendBytes(bytes: number): void {
    if (!this.rates) return;
    const { now } = this;
    this.bytesPaidAt = Math.max(this.bytesPaidAt, now) + (1000 * bytes) / this.rates.bytesPerSecond;
    if (bytes > READ_WINDOW.largeReplyBytes) this.readWindow = READ_WINDOW.least;
    if (this.overdraftMs(now) > 0) this.restIfDue(now);
  }

  /** Keeps a user from piling up work in the engine, or large replies before the first has been counted. */
  awaitRead(answer: Promise<unknown>, isCostly: boolean): void {
    if (!this.rates) return;
    if (isCostly) this.readWindow = READ_WINDOW.least;
    this.lateReads++;
    // The second step comes after the reply has been sent and counted.
    void answer.then().then(() => {
      this.lateReads--;
      this.serveLine();
      this.readWindow = Math.min(this.readWindow + 1, READ_WINDOW.most);
    });
  }

  private get isOpen(): boolean {
    return !this.isResting && this.lateReads < this.readWindow;
  }

  private overdraftMs(now: number): number {
    return Math.max(this.commandsPaidAt, this.bytesPaidAt) - now - BURST_MS;
  }

  private restIfDue(now: number): void {
    const overdraftMs = this.overdraftMs(now);
    if (this.isResting || (overdraftMs <= 0 && now <= this.sliceEndsAt)) return;
    this.isResting = true;
    if (overdraftMs > 0) {
      this.onPause?.();
      setTimeout(() => this.wake(), Math.min(Math.ceil(overdraftMs), MAX_TIMER_MS)).unref();
    } else {
      afterThisTurn(() => this.wake());
    }
  }

  private wake(): void {
    this.isResting = false;
    this.turn = -1;
    this.sliceEndsAt = Number.POSITIVE_INFINITY;
    this.restIfDue(performance.now());
    this.serveLine();
  }

  /** One that is stopped again joins the end of the line, so a caller's connections take turns too. */
  private serveLine(): void {
    for (const connection of this.line ?? []) {
      if (!this.isOpen) return;
      this.line?.delete(connection);
      connection.resume();
    }
  }
}
