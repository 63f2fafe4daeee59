import { crc32 } from 'node:zlib';
import type { Bytes } from '../../bytes.ts';

// `docs/storage.md` describes these bytes. A change that an older release would misread needs a new version.

export const FORMAT_VERSION = 1;
export const LOG_NAME = 'keywire.log';
export const FILE_HEADER_BYTES = 24;
export const RECORD_HEADER_BYTES = 12;

const MAGIC = 'KEYWIRE\n';
const SLAB_BYTES = 256 * 1024;
const MAX_VARINT_BYTES = 5;
/** Up to this length, a loop copies a string faster than a call into Node does. */
const SHORT_STRING_BYTES = 32;

export function encodeFileHeader(snapshotEnd: number): Buffer {
  const header = Buffer.alloc(FILE_HEADER_BYTES);
  header.write(MAGIC);
  header.writeUInt32LE(FORMAT_VERSION, 8);
  header.writeBigUInt64LE(BigInt(snapshotEnd), 12);
  header.writeUInt32LE(crc32(header.subarray(0, 20)), 20);
  return header;
}

/** Gives nothing for a header that is damaged. A later version may lay out the rest as it likes. */
export function decodeFileHeader(header: Buffer): { version: number; snapshotEnd: number } | undefined {
  if (header.length < FILE_HEADER_BYTES || header.toString('latin1', 0, 8) !== MAGIC) return undefined;
  const version = header.readUInt32LE(8);
  const isSound = version > FORMAT_VERSION || crc32(header.subarray(0, 20)) === header.readUInt32LE(20);
  return isSound ? { version, snapshotEnd: Number(header.readBigUInt64LE(12)) } : undefined;
}

/** The size of the record that starts here, or 0 if these bytes are no record's header. */
export function recordSizeAt(bytes: Buffer, start: number): number {
  const length = bytes.readInt32LE(start);
  return length > 0 && ~length === bytes.readInt32LE(start + 4) ? RECORD_HEADER_BYTES + length : 0;
}

export const isIntact = (bytes: Buffer, start: number, end: number): boolean =>
  crc32(bytes.subarray(start + RECORD_HEADER_BYTES, end)) === bytes.readUInt32LE(start + 8);

/** Hands over each effect of an intact record. The strings are copies, so they keep no buffer alive. */
export function decodeRecord(
  bytes: Buffer,
  start: number,
  end: number,
  onEffect: (name: Bytes, args: Bytes[]) => void,
): void {
  let at = start + RECORD_HEADER_BYTES;
  const varint = (): number => {
    let value = 0;
    for (let shift = 0; ; shift += 7) {
      const byte = bytes[at++];
      value |= (byte & 0x7f) << shift;
      if (!(byte & 0x80)) return value;
    }
  };
  const string = (): Bytes => {
    const length = varint();
    at += length;
    return bytes.toString('latin1', at - length, at);
  };
  while (at < end) {
    const name = string();
    const args = new Array<Bytes>(varint());
    for (let index = 0; index < args.length; index++) args[index] = string();
    onEffect(name, args);
  }
}

/** Encodes effects into records, outside the JavaScript heap. */
export class RecordWriter {
  private slab = Buffer.alloc(0);
  // The slab holds what was taken, then sealed records from `start`, then the open one from `recordStart` to `end`.
  private start = 0;
  private recordStart = 0;
  private end = 0;

  get sealedBytes(): number {
    return this.recordStart - this.start;
  }

  get openBytes(): number {
    return this.end - this.recordStart;
  }

  add(name: Bytes, args: readonly Bytes[]): void {
    let most = RECORD_HEADER_BYTES + name.length + (args.length + 2) * MAX_VARINT_BYTES;
    for (const arg of args) most += arg.length;
    if (this.end + most > this.slab.length) this.moveToNewSlab(most);
    if (this.openBytes === 0) this.end += RECORD_HEADER_BYTES;
    this.string(name);
    this.varint(args.length);
    for (const arg of args) this.string(arg);
  }

  /** Ends the open record. After a crash its effects are all there, or none is. */
  seal(): void {
    const { slab, recordStart, end } = this;
    if (end === recordStart) return;
    const payload = slab.subarray(recordStart + RECORD_HEADER_BYTES, end);
    slab.writeInt32LE(payload.length, recordStart);
    slab.writeInt32LE(~payload.length, recordStart + 4);
    slab.writeUInt32LE(crc32(payload), recordStart + 8);
    this.recordStart = end;
  }

  /** Hands over the sealed records, which are never written over. */
  take(): Buffer {
    const records = this.slab.subarray(this.start, this.recordStart);
    this.start = this.recordStart;
    if (this.slab.length > SLAB_BYTES && this.openBytes === 0) this.moveToNewSlab(0);
    return records;
  }

  private moveToNewSlab(roomBytes: number): void {
    const slab = Buffer.allocUnsafe(Math.max(SLAB_BYTES, 2 * (this.end - this.start) + roomBytes));
    this.slab.copy(slab, 0, this.start, this.end);
    this.slab = slab;
    this.recordStart -= this.start;
    this.end -= this.start;
    this.start = 0;
  }

  private varint(value: number): void {
    let rest = value;
    for (; rest > 0x7f; rest >>>= 7) this.slab[this.end++] = rest | 0x80;
    this.slab[this.end++] = rest;
  }

  private string(text: Bytes): void {
    this.varint(text.length);
    const { slab, end } = this;
    if (text.length > SHORT_STRING_BYTES) slab.write(text, end, 'latin1');
    else for (let index = 0; index < text.length; index++) slab[end + index] = text.charCodeAt(index);
    this.end += text.length;
  }
}
