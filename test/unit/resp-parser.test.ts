import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { RespParser } from '../../server/transports/resp/parser.ts';
import { resp } from '../support/resp.ts';

/** The commands in the pieces, and then the error that ended them, if one did. */
function parse(pieces) {
  const parser = new RespParser();
  const seen = [];
  try {
    for (const piece of pieces) {
      parser.feed(piece);
      for (let request = parser.next(10_000); request; request = parser.next(10_000))
        seen.push([request.name, ...request.args]);
    }
  } catch (error) {
    seen.push(`${error.code} ${error.message}`);
  }
  return seen;
}

const everyCut = (text) => [...text].map((_, at) => [text.slice(0, at), text.slice(at)]).concat([[...text]]);

const word = fc.string({ unit: fc.constantFrom('a', '\r', '\n', '$', '*', '1', '\xff', '\0'), maxLength: 20 });
const commands = fc.array(fc.array(word, { minLength: 1, maxLength: 4 }), { maxLength: 4 });
const noise = fc.string({
  unit: fc.constantFrom(
    '*',
    '$',
    '1',
    '2',
    '0',
    '-',
    '\r\n',
    '\r\n',
    '\n',
    ' ',
    '"',
    "'",
    '\\',
    'a',
    '*1\r\n',
    '$1\r\n',
  ),
  maxLength: 24,
});

describe('the RESP parser', () => {
  it('reads the same commands from every way of splitting a short input', () => {
    const text = '*1\r\n$2\r\n\r\n\r\nA b\n';
    for (let cuts = 0; cuts < 2 ** (text.length - 1); cuts++) {
      const pieces = [''];
      for (let at = 0; at < text.length; at++) {
        pieces[pieces.length - 1] += text[at];
        if (cuts & (1 << at)) pieces.push('');
      }
      if (JSON.stringify(parse(pieces)) !== '[["\\r\\n"],["A","b"]]') expect.fail(`misread ${JSON.stringify(pieces)}`);
    }
  });

  it('gives back any commands, wherever the input is cut', () => {
    const property = fc.property(commands, (sent) => {
      for (const pieces of everyCut(sent.map((words) => resp(...words)).join(''))) expect(parse(pieces)).toEqual(sent);
    });
    fc.assert(property, { seed: 1, numRuns: 150 });
  });

  it('ends noise with a protocol error or a wait, the same wherever it is cut', () => {
    const property = fc.property(noise, (text) => {
      const whole = parse([text]);
      for (const outcome of whole)
        if (typeof outcome === 'string') expect(outcome).toMatch(/^(ERR Protocol error|LIMIT)/);
      for (const pieces of everyCut(text)) expect(parse(pieces)).toEqual(whole);
    });
    fc.assert(property, { seed: 2, numRuns: 1500, size: 'max' });
  });
});
