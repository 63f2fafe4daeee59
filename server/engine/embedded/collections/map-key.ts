import { createHash } from 'node:crypto';
import type { Bytes } from '../../bytes.ts';

/** V8 hashes a longer string by its length alone, so in a `Map` all those of one length collide. */
const MAX_HASHED_LENGTH = 16_383;

/** What stands for a name in a `Map` or `Set`. No name can equal a digest, whose first character is not a byte. */
export const mapKey = (name: Bytes): string =>
  name.length <= MAX_HASHED_LENGTH ? name : `\u0100${createHash('sha256').update(name, 'latin1').digest('base64')}`;
