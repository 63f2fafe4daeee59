import type { Bytes } from '../../bytes.ts';
import { CHUNK_BYTES, type File, readAt } from './files.ts';
import {
  decodeFileHeader,
  decodeRecord,
  FILE_HEADER_BYTES,
  FORMAT_VERSION,
  isIntact,
  RECORD_HEADER_BYTES,
  recordSizeAt,
} from './format.ts';

/** A few milliseconds of replay, after which the event loop serves health checks and pub/sub. */
const SLICE_BYTES = 128 * 1024;

export interface LogExtent {
  readonly snapshotEnd: number;
  /** Where the last whole record ends. Anything from here to `size` is a torn record. */
  readonly end: number;
  readonly size: number;
}

export interface LogVisitor {
  /** Returns why the effect cannot be applied, if it cannot. */
  effect(name: Bytes, args: Bytes[]): string | undefined;
  /** Called between chunks. It may throw, to stop the reading. */
  progress(offset: number, size: number): void;
}

/** Reads as much of a log as there was when the call began, a chunk at a time, and changes nothing. */
export async function readLog(file: File, path: string, visitor: LogVisitor): Promise<LogExtent> {
  const { size } = await file.stat();
  const snapshotEnd = await readHeader(file, path);
  let end = FILE_HEADER_BYTES;
  const apply = (name: Bytes, args: Bytes[]): void => {
    const objection = visitor.effect(name, args);
    if (objection === undefined) return;
    throw new Error(
      `${path} has a record at offset ${end} that this release cannot replay (${objection}). ` +
        'Start the release of Keywire that wrote it, or restore a backup.',
    );
  };

  let recordSize = RECORD_HEADER_BYTES;
  let isBroken = false;
  while (!isBroken && end + recordSize <= size) {
    const chunk = await readAt(file, Math.min(Math.max(recordSize, SLICE_BYTES), size - end), end);
    if (chunk.length < recordSize) break;
    for (let start = 0; ; start += recordSize) {
      recordSize = start + RECORD_HEADER_BYTES > chunk.length ? RECORD_HEADER_BYTES : recordSizeAt(chunk, start);
      if (start + recordSize > chunk.length) break;
      isBroken = recordSize === 0 || !isIntact(chunk, start, start + recordSize);
      if (isBroken) break;
      decodeRecord(chunk, start, start + recordSize, apply);
      end += recordSize;
    }
    visitor.progress(end, size);
  }

  // A snapshot is synced before it gets the log's name, so no crash can tear it.
  if (end < size && (end < snapshotEnd || (await hasData(file, end + (recordSize || RECORD_HEADER_BYTES), size)))) {
    throw new Error(
      `${path} is damaged at offset ${end}. Restore a backup. Or, to give up everything from there on, ` +
        `keep a copy of the file and cut it to ${end} bytes (truncate -s ${end}).`,
    );
  }
  return { snapshotEnd, end, size };
}

export const describeCut = (path: string, end: number, snapshotEnd: number): string =>
  `${path} has been cut at offset ${end}, so the keys from there to offset ${snapshotEnd} are lost`;

async function readHeader(file: File, path: string): Promise<number> {
  const header = decodeFileHeader(await readAt(file, FILE_HEADER_BYTES, 0));
  if (!header) {
    throw new Error(
      `${path} is damaged at offset 0, or is not a Keywire log. Restore a backup, or move it away to start empty.`,
    );
  }
  if (header.version > FORMAT_VERSION) {
    throw new Error(
      `${path} has format version ${header.version} (at offset 8), and this release reads up to ${FORMAT_VERSION}. ` +
        'Upgrade Keywire, or restore a backup that this release wrote.',
    );
  }
  return header.snapshotEnd;
}

/** A crash leaves nothing behind a torn record, or zeros where the file had grown. Anything else means damage. */
async function hasData(file: File, from: number, size: number): Promise<boolean> {
  for (let offset = from; offset < size; offset += CHUNK_BYTES) {
    const chunk = await readAt(file, Math.min(CHUNK_BYTES, size - offset), offset);
    if (chunk.some((byte) => byte !== 0)) return true;
  }
  return false;
}
