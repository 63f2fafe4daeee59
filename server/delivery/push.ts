import type { PushFrame } from '../../shared/protocol/frames.ts';
import type { Bytes } from '../engine/bytes.ts';

/** Hand the same object to every receiver: that is what lets it be encoded once. */
export type Push = PushFrame<Bytes>;

export interface Subscriber {
  push(frame: Push): void;
}
