import { open, rename, rm } from 'node:fs/promises';

/** The calls through which storage reaches the disk. Tests stand in for them to cut the power or fill the disk. */
export interface Files {
  open(path: string, flags: 'r' | 'r+' | 'w+', mode?: number): Promise<File>;
  rename(from: string, to: string): Promise<void>;
  rm(path: string, options: { force: true }): Promise<void>;
}

export interface File {
  read(into: Buffer, offset: number, length: number, position: number): Promise<{ bytesRead: number }>;
  write(from: Buffer, offset: number, length: number, position: number): Promise<{ bytesWritten: number }>;
  stat(): Promise<{ size: number }>;
  truncate(size: number): Promise<void>;
  datasync(): Promise<void>;
  sync(): Promise<void>;
  close(): Promise<void>;
}

export const diskFiles: Files = { open, rename, rm };

/** How much is searched, copied or encoded in one piece. */
export const CHUNK_BYTES = 1024 * 1024;

export async function writeAt(file: File, bytes: Buffer, position: number): Promise<void> {
  for (let done = 0; done < bytes.length; ) {
    done += (await file.write(bytes, done, bytes.length - done, position + done)).bytesWritten;
  }
}

/** Gives fewer bytes only at the end of the file. */
export async function readAt(file: File, length: number, position: number): Promise<Buffer> {
  const bytes = Buffer.allocUnsafe(length);
  let done = 0;
  while (done < length) {
    const { bytesRead } = await file.read(bytes, done, length - done, position + done);
    if (bytesRead === 0) break;
    done += bytesRead;
  }
  return bytes.subarray(0, done);
}

/** Makes a new or renamed file's name survive a power cut. Windows has no such call. */
export async function syncDirectory(files: Files, path: string): Promise<void> {
  if (process.platform === 'win32') return;
  const directory = await files.open(path, 'r');
  await directory.sync().finally(() => directory.close());
}
