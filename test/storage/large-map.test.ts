import fc from 'fast-check';
import { expect, it } from 'vitest';
import { withRoom } from '../../server/engine/embedded/large-map.ts';

it('behaves as one Map once it has outgrown one', () => {
  const change = fc.tuple(fc.nat(12), fc.option(fc.nat(), { freq: 3 }));
  fc.assert(
    fc.property(fc.array(change, { size: 'medium' }), (changes) => {
      const model = new Map();
      let map = new Map();
      for (const [key, value] of changes) {
        map = withRoom(map, 3);
        for (const each of [map, model]) value === null ? each.delete(key) : each.set(key, value);
        expect(map.get(key)).toBe(model.get(key));
        expect([...map.values()]).toEqual([...model.values()]);
        if (model.size > 3) expect(map).not.toBeInstanceOf(Map);
      }
    }),
    { seed: 1 },
  );
});
