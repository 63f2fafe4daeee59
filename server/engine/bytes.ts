/**
 * A byte string: one character per byte. Lengths, slices, globs and sort order then count bytes as
 * Redis does, ASCII needs no conversion, and a name can key a `Map`.
 */
export type Bytes = string;

export const toBytes = (value: string | Uint8Array): Bytes => Buffer.from(value).toString('latin1');

export const toBuffer = (bytes: Bytes): Buffer => Buffer.from(bytes, 'latin1');

/** Reads bytes as UTF-8, with U+FFFD in place of any that are not. */
export const toText = (bytes: Bytes): string => toBuffer(bytes).toString();
