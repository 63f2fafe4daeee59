import type { Eventually } from '../../reply.ts';

export interface ScriptLimits {
  readonly maxScriptMs: number;
  readonly maxScriptBytes: number;
}

/** The Lua sandbox and the script cache. */
export class Scripting {
  constructor(readonly limits: ScriptLimits) {}

  load(): Eventually<void> {}

  close(): void {}
}
