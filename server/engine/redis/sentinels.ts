import { toText } from '../bytes.ts';
import { Link } from './link.ts';
import { type Address, type Login, showAddress } from './url.ts';

/** Asks one Sentinel where the primary is, and keeps to it until it fails, so that answers do not flap. */
export class Sentinels {
  private link: Link | undefined;
  private current = 0;
  private isClosed = false;

  constructor(
    private readonly addresses: readonly Address[],
    private readonly primaryName: string,
    private readonly login: Login,
    private readonly timeoutMs: number,
  ) {}

  /** Rejects with one line that says what each Sentinel answered. */
  async findPrimary(): Promise<Address> {
    const failures: string[] = [];
    while (failures.length < this.addresses.length && !this.isClosed) {
      try {
        return await this.ask();
      } catch (error) {
        const reason = (error as Error).message.replace(/^NOAUTH .*/, 'it needs the sentinelPassword parameter');
        failures.push(`${showAddress(this.addresses[this.current])}: ${reason}`);
        this.passOver();
      }
    }
    throw new Error(`Cannot find the Redis primary "${this.primaryName}" through Sentinel: ${failures.join('; ')}`);
  }

  /** Turns to the next Sentinel. One that is cut off from the others keeps naming a primary that is gone. */
  passOver(): void {
    this.link?.close('passed over');
    this.current = (this.current + 1) % this.addresses.length;
  }

  close(): void {
    this.isClosed = true;
    this.link?.close('the gateway is closing');
  }

  private async ask(): Promise<Address> {
    if (!this.link?.isOpen) {
      this.link = new Link(this.addresses[this.current], this.login, this.timeoutMs);
      await this.link.open('keywire:sentinel');
    }
    if (this.link.greeting.get('mode') !== 'sentinel') throw new Error('it is not a Sentinel');
    const reply = await this.link.expect(['SENTINEL', 'GET-MASTER-ADDR-BY-NAME', this.primaryName]);
    if (!Array.isArray(reply)) throw new Error('it knows no primary of that name');
    return { host: toText(String(reply[0])), port: Number(reply[1]) };
  }
}
