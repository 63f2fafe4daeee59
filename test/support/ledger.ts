import { expect } from 'vitest';

const OPENING_BALANCE = 1000;
const accounts = Array.from({ length: 10 }, (_, index) => `account:${index}`);

/** A teller's transfers follow from their numbers, so the balances can be worked out from the receipts. */
function transferOf(teller, number) {
  const from = (number * 7 + teller.charCodeAt(0)) % accounts.length;
  return { from, to: (from + 1 + (number % 9)) % accounts.length, amount: 1 + (number % 50) };
}

/** Moves money in transactions that each push a numbered receipt, and checks what a crash has left of them. */
export class Ledger {
  opening = ['MSET', ...accounts.flatMap((account) => [account, OPENING_BALANCE])];
  /** How many of each teller's transfers have been acknowledged. */
  acknowledged = {};

  async transfer(teller, exec) {
    this.acknowledged[teller] ??= 0;
    const number = this.acknowledged[teller];
    const { from, to, amount } = transferOf(teller, number);
    const replies = await exec(
      ['DECRBY', accounts[from], amount],
      ['RPUSH', `receipts:${teller}`, number],
      ['INCRBY', accounts[to], amount],
    );
    expect(replies[1]).toBe(number + 1);
    this.acknowledged[teller]++;
  }

  /** Gives the number of receipts that each teller has. */
  async audit(run, acknowledged = this.acknowledged) {
    const expected = accounts.map(() => OPENING_BALANCE);
    const counts = {};
    for (const teller of Object.keys(this.acknowledged)) {
      const receipts = await run('LRANGE', `receipts:${teller}`, 0, -1);
      counts[teller] = receipts.length;
      expect(receipts.length).toBeGreaterThanOrEqual(acknowledged[teller] ?? 0);
      expect(receipts.findIndex((receipt, number) => receipt !== String(number))).toBe(-1);
      for (const number of receipts.keys()) {
        const { from, to, amount } = transferOf(teller, number);
        expected[from] -= amount;
        expected[to] += amount;
      }
    }
    const balances = (await run('MGET', ...accounts)).map(Number);
    expect(balances.reduce((sum, balance) => sum + balance)).toBe(accounts.length * OPENING_BALANCE);
    expect(balances).toEqual(expected);
    return counts;
  }
}
