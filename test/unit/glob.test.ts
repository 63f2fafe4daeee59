import fc from 'fast-check';
import { createClient } from 'redis';
import { describe, expect, it, onTestFinished } from 'vitest';
import { escapeGlob, Glob } from '../../server/engine/glob.ts';
import { PatternIndex } from '../../server/engine/pattern-index.ts';
import { describeWith } from '../support/installed.ts';
import { startRedis } from '../support/redis-server.ts';

const text = (letters, maxLength) => fc.string({ unit: fc.constantFrom(...letters), minLength: 1, maxLength });
const pattern = text('aab**?[[]]^-\\\n', 7);
const name = text('aaabb]^-\\[*\n', 4);

describeWith('redis-server')('globs beside a real Redis', () => {
  it('match the same names, however odd the pattern', async () => {
    const redis = await createClient({ url: (await startRedis()).url }).connect();
    onTestFinished(() => redis.destroy());
    const names = [...new Set(fc.sample(name, { seed: 1, numRuns: 600 }))].sort();
    await redis.mSet(names.map((each) => [each, '']));

    const patterns = fc.sample(pattern, { seed: 2, numRuns: 4000 });
    const expected = await Promise.all(patterns.map((each) => redis.keys(each)));
    for (const [index, each] of patterns.entries()) {
      const glob = new Glob(each);
      expect([each, names.filter((key) => glob.matches(key))]).toEqual([each, expected[index].sort()]);
    }
  });
});

describe('globs', () => {
  it('match only the text itself once it is escaped', () => {
    fc.assert(
      fc.property(
        pattern,
        pattern,
        (a, b) => new Glob(escapeGlob(a)).matches(a) && new Glob(escapeGlob(a)).matches(b) === (a === b),
      ),
      { seed: 3, numRuns: 2000 },
    );
  });

  it('refuse a match that would take too long', () => {
    expect(() => new Glob(`*${'a?'.repeat(500)}b*`).matches('a'.repeat(1_000_000))).toThrow('too costly');
  });
});

describe('the pattern index', () => {
  it('finds what trying every pattern finds, as patterns come and go', () => {
    const property = fc.property(
      fc.uniqueArray(pattern, { maxLength: 40, size: 'max' }),
      fc.array(name),
      (patterns, names) => {
        const index = new PatternIndex();
        for (const each of patterns) index.add(new Glob(each));
        const kept = patterns.filter((_, position) => position % 3 > 0);
        for (const each of patterns) if (!kept.includes(each)) index.delete(each);
        for (const each of names)
          expect(index.matching(each).sort()).toEqual(kept.filter((p) => new Glob(p).matches(each)).sort());
      },
    );
    fc.assert(property, { seed: 4, numRuns: 300 });
  });

  it.each([(n) => `user:${n}:*`, (n) => `*.topic${n}`, (n) => `a-long-shared-prefix:*:${n};`, (n) => `*<${n}>*`])(
    'tries only a few of 10,000 patterns like %s',
    (make) => {
      const index = new PatternIndex();
      let tried = 0;
      class CountingGlob extends Glob {
        matches(channel) {
          tried++;
          return super.matches(channel);
        }
      }
      for (let n = 0; n < 10_000; n++) index.add(new CountingGlob(make(n)));

      expect(index.matching(make(4321).replaceAll('*', 'x'))).toEqual([make(4321)]);
      expect(tried).toBeLessThan(10);
    },
  );
});
