import { currentTurn } from '../delivery/turn.ts';

/** How far ahead of its rates a caller may run. */
const BURST_MS = 2000;
/** How long one caller's requests may run before the others get a turn. */
const SLICE_MS = 2;

export interface Rates {
  readonly commandsPerSecond: number;
  readonly bytesPerSecond: number;
}

/**
 * Decides when a caller's next request may run. It only ever delays: refusing a `MULTI` would let the
 * commands behind it run one by one.
 */
export class Pace {
  private turn = -1;
  private sliceEndsAt = 0;
  /** When what has been spent so far is paid off. */
  private commandsPaidAt = 0;
  private bytesPaidAt = 0;

  /** Without rates, it only takes turns. */
  constructor(private readonly rates?: Rates) {}

  get isPaidOff(): boolean {
    return Math.max(this.commandsPaidAt, this.bytesPaidAt) < performance.now();
  }

  /** Counts a request. Returns the milliseconds that it must wait, 0 for the next turn; or undefined to go ahead. */
  admit(bytes: number): number | undefined {
    const now = performance.now();
    if (this.turn !== currentTurn()) {
      this.turn = currentTurn();
      this.sliceEndsAt = now + SLICE_MS;
    }
    if (this.rates) {
      this.commandsPaidAt = Math.max(this.commandsPaidAt, now) + 1000 / this.rates.commandsPerSecond;
      this.bytesPaidAt = Math.max(this.bytesPaidAt, now);
      this.spend(bytes);
      const overdraftMs = Math.max(this.commandsPaidAt, this.bytesPaidAt) - now - BURST_MS;
      if (overdraftMs > 0) return Math.ceil(overdraftMs);
    }
    return now > this.sliceEndsAt ? 0 : undefined;
  }

  /** Counts bytes, of a request or a reply. */
  spend(bytes: number): void {
    if (this.rates) this.bytesPaidAt += (1000 * bytes) / this.rates.bytesPerSecond;
  }
}
