import type { Bytes } from '../../bytes.ts';
import { syntaxError } from '../../reply.ts';

/** What to do for each option word. `value()` takes the argument that follows it. */
type OptionReaders = { readonly [word: string]: ((value: () => Bytes) => unknown) | false | undefined };

/** Reads options from left to right, so that the first fault is the one reported, as in Redis. */
export function readOptions(args: readonly Bytes[], from: number, readers: OptionReaders): void {
  let index = from;
  const value = (): Bytes => {
    if (index === args.length) throw syntaxError();
    return args[index++];
  };
  while (index < args.length) {
    const read = readers[value().toUpperCase()];
    if (!read) throw syntaxError();
    read(value);
  }
}

export function oneOf<const Word extends string>(words: readonly Word[], text: Bytes | undefined): Word {
  const word = text?.toUpperCase() as Word;
  if (!words.includes(word)) throw syntaxError();
  return word;
}

/** Sets an option that may be repeated but not contradicted. */
export function agree<Word>(earlier: Word | undefined, word: Word): Word {
  if (earlier !== undefined && earlier !== word) throw syntaxError();
  return word;
}
