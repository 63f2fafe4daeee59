import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { Ledger } from '../support/ledger.ts';
import { startProgram } from '../support/program.ts';
import { scratchDirectory } from '../support/scratch.ts';

const ROUNDS = Number(process.env.CRASH_ROUNDS ?? 4);
const BALLAST_KEYS = 20_000;
const padding = 'x'.repeat(256 * 1024);

/** Works until the gateway dies. */
async function keepUp(socket, step) {
  try {
    for (;;) await step(socket);
  } catch (error) {
    if (!/socket (is )?closed/.test(error.message)) throw error;
  }
}

it('loses no acknowledged write to SIGKILL', { timeout: 60_000 + ROUNDS * 10_000 }, async ({ annotate }) => {
  const directory = scratchDirectory();
  const isCompacting = () => existsSync(join(directory, 'keywire.log.new'));
  const ledger = new Ledger();
  let pushes = 0;
  let killsInCompaction = 0;

  for (let round = 0; round <= ROUNDS; round++) {
    const program = await startProgram(['--data-dir', directory, '--fsync', round % 4 < 2 ? 'always' : 'everysec']);
    const auditor = await program.connect();
    if (round === 0) {
      await auditor.send(...ledger.opening);
      await auditor.send('MSET', ...Array.from({ length: BALLAST_KEYS }, (_, index) => [`k${index}`, index]).flat());
    }
    ledger.acknowledged = await ledger.audit((...command) => auditor.send(...command));
    const stored = await auditor.send('LRANGE', 'pushes', 0, -1);
    expect(stored.length).toBeGreaterThanOrEqual(pushes);
    expect(stored.findIndex((item, index) => item !== String(index))).toBe(-1);
    expect(await auditor.send('KEYS', 'k*')).toHaveLength(BALLAST_KEYS);
    pushes = stored.length;
    if (round === ROUNDS) break;

    const steps = [
      ...['ada', 'bob', 'cy', 'dee'].map((teller) => (socket) => ledger.transfer(teller, socket.transact.bind(socket))),
      async (socket) => {
        pushes = await socket.send('RPUSH', 'pushes', pushes);
      },
      // This grows the log, so that compactions come often.
      (socket) => socket.send('SET', 'padding', padding),
    ];
    const sockets = await Promise.all(steps.map(() => program.connect()));
    const working = Promise.all(steps.map((step, index) => keepUp(sockets[index], step)));
    // The delay is what chooses the moment. Every other round aims it at a compaction.
    if (round % 2) await expect.poll(isCompacting, { interval: 1 }).toBe(true);
    await sleep(Math.random() * (round % 2 ? 60 : 400));
    await program.kill('SIGKILL');
    await working;
    if (isCompacting()) killsInCompaction++;
  }

  const transfers = Object.values(ledger.acknowledged).reduce((sum, count) => sum + count);
  expect(transfers).toBeGreaterThan(0);
  await annotate(`${ROUNDS} kills, ${killsInCompaction} in a compaction; ${transfers} transfers, ${pushes} pushes`);
});
