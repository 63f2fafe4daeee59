import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { limitsSchema } from '../config/limits.ts';
import { type Bytes, toBuffer } from '../engine/bytes.ts';
import { Database } from '../engine/embedded/database.ts';
import type { Keyspace } from '../engine/embedded/keyspace.ts';
import { diskFiles } from '../engine/embedded/storage/files.ts';
import { LOG_NAME } from '../engine/embedded/storage/format.ts';
import { describeCut } from '../engine/embedded/storage/log-reader.ts';
import { replay } from '../engine/embedded/storage/replay.ts';

const PIECE_BYTES = 64 * 1024;

const ignore = (): void => {};

/**
 * Writes the commands that rebuild a directory's data in Redis. It takes no lock and changes nothing, so
 * beside a running gateway it gives the data of one moment, with every write acknowledged before it began.
 */
export async function exportData(directory: string, output: NodeJS.WritableStream): Promise<void> {
  const path = join(directory, LOG_NAME);
  const file = await diskFiles.open(path, 'r').catch((error: Error) => {
    throw new Error(`Cannot export ${directory}. Is it the gateway's --data-dir? ${error.message}`);
  });
  const listener = { message: ignore, patternMessage: ignore, gap: ignore };
  const database = new Database({ listener, clock: Date.now, log: console, limits: limitsSchema.parse({}) });
  const { snapshotEnd, end, size } = await replay(file, path, database).finally(() => file.close());
  if (end < size) console.error(`Left out an unfinished last record of ${path}: ${size - end} bytes at offset ${end}`);
  if (end < snapshotEnd) console.error(describeCut(path, end, snapshotEnd));
  await pipeline(commandsOf(database.keyspace), output, { end: false });
}

function* commandsOf(keyspace: Keyspace): Iterable<Buffer> {
  const { table } = keyspace;
  while (keyspace.expireNext());
  let piece = '';
  for (let position = 0; position < table.size; position++) {
    // A collection's commands add to what is there, which would double a list on a second import.
    if (typeof table.valueAt(position) !== 'string') piece += encode(['DEL', table.nameAt(position)]);
    for (const effect of keyspace.rebuildAt(position)) {
      piece += encode(effect);
      if (piece.length < PIECE_BYTES) continue;
      yield toBuffer(piece);
      piece = '';
    }
  }
  yield toBuffer(piece);
}

const encode = (words: readonly Bytes[]): Bytes =>
  `*${words.length}\r\n${words.map((word) => `$${word.length}\r\n${word}\r\n`).join('')}`;
