import { describe, expect, it } from 'vitest';
import { commandTable } from '../../shared/commands/index.ts';
import { engines } from '../support/engines.ts';
import { startGateway } from '../support/gateway.ts';
import { describeWith } from '../support/installed.ts';
import { startRedis } from '../support/redis-server.ts';
import { Comparison } from './comparison.ts';
import { notCompared, templates } from './generators.ts';

const STEPS = 4000;

/** Set DIFFERENTIAL_SEEDS to search longer. The Redis engine passes data commands on, so it needs fewer. */
const seedsFor = ({ name }) =>
  Array.from(
    { length: Number(process.env.DIFFERENTIAL_SEEDS ?? (name === 'embedded' ? 5 : 1)) },
    (_, index) => index + 1,
  );

it('has a generator for every command, or a reason to have none', () => {
  expect([...Object.keys(templates), ...Object.keys(notCompared)].sort()).toEqual(Object.keys(commandTable).sort());
});

describeWith('redis-server')('beside a real Redis', () => {
  describe.each(engines)('on $name', (engine) => {
    it.each(seedsFor(engine))('gives the same replies and pushes to random commands, from seed %i', async (seed) => {
      const [gateway, redis] = await Promise.all([startGateway({ engine }), startRedis()]);
      const comparison = await Comparison.open(gateway, redis.url, seed);

      for (let step = 0; step < STEPS; step++) await comparison.step();
    });
  });
});
