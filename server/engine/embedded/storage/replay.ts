import type { Bytes } from '../../bytes.ts';
import { resolveCommand } from '../../command.ts';
import { ReplyError } from '../../reply.ts';
import type { Database } from '../database.ts';
import type { File } from './files.ts';
import { type LogExtent, type LogVisitor, readLog } from './log-reader.ts';

/** Fills an empty database from a log. */
export async function replay(
  file: File,
  path: string,
  { keyspace, executor, memory }: Database,
  onProgress?: LogVisitor['progress'],
): Promise<LogExtent> {
  const effect = (name: Bytes, args: Bytes[]): string | undefined => {
    const command = resolveCommand(name, args);
    if (command instanceof ReplyError || !command.onEngine) return 'an unknown command';
    // The log says when each key expired. Until then, later effects must still find it.
    keyspace.freezeAt(0);
    const reply = executor.attempt({ command, args });
    // Clients publish and renew their presence between effects, by the real clock.
    keyspace.thaw();
    return reply instanceof ReplyError ? `${command.name} failed with ${reply.code}` : undefined;
  };
  const progress = (offset: number, size: number): void => {
    if (keyspace.bytes > memory.loadableBytes) {
      throw new Error(
        `${path} holds more than this process's heap can: it was full at offset ${offset} of ${size}. ` +
          'Give Node a larger one with NODE_OPTIONS=--max-old-space-size=<MiB>.',
      );
    }
    onProgress?.(offset, size);
  };
  return readLog(file, path, { effect, progress });
}
