import { expect, it } from 'vitest';
import { startEngine } from '../support/embedded.ts';
import { Ledger } from '../support/ledger.ts';
import { SimulatedDisk } from '../support/simulated-disk.ts';

it.each([
  { fsync: 'always', event: 'a power cut', keepsAll: true, leave: (disk, share) => disk.afterPowerCut(share) },
  { fsync: 'everysec', event: 'a kill', keepsAll: true, leave: (disk) => disk.afterKill() },
  { fsync: 'everysec', event: 'a power cut', keepsAll: false, leave: (disk, share) => disk.afterPowerCut(share) },
])('with $fsync, survives $event before each call to the disk', async ({ fsync, keepsAll, leave }) => {
  const files = new SimulatedDisk();
  let store = await startEngine({ files, fsync, minCompactionBytes: 2000 });
  const ledger = new Ledger();
  await store.run(...ledger.opening);
  store = await store.restart();
  const moments = [];
  files.onCall = async () => {
    const acknowledged = keepsAll ? { ...ledger.acknowledged } : {};
    moments.push({ disk: leave(files, (moments.length % 4) / 3), acknowledged });
    // Calls that take uneven times let writes fall between every two steps of a compaction.
    for (let turns = (moments.length * 5) % 7; turns > 0; turns--) await new Promise(setImmediate);
  };

  const compactionsBefore = files.counts.rename;
  const work = async (teller) => {
    const { exec } = store.connect();
    while (files.counts.rename < compactionsBefore + 5) await ledger.transfer(teller, exec);
  };
  await Promise.all(['ada', 'bob', 'cy'].map(work));
  await store.engine.close();

  expect(moments.length).toBeGreaterThan(50);
  for (const { disk, acknowledged } of moments) {
    store = await store.restart({ files: disk });
    await ledger.audit(store.run, acknowledged);
    expect(disk.paths).toEqual([store.logPath]);
  }
});
