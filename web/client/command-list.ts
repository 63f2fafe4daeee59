// Generated from the command table by `npx vitest run test/client/package --update`.
import type { Shape } from '../../shared/commands/shapes.ts';

// biome-ignore format: generated
export const blockingCommands: readonly string[] = [];

/** Each command that has a method, with as much of its reply's shape as changes the result. */
// biome-ignore format: generated
export const replyShapes: { readonly [command: string]: Shape } = {
  "GET": "any",
  "SET": "any",
  "PUBLISH": "any",
  "PUBSUB": "any",
  "EVAL": "any",
  "EVALSHA": "any",
  "SCRIPT": "any",
  "FEED.POST": "any",
  "FEED.EDIT": "any",
  "FEED.DELETE": "any",
  "FEED.HISTORY": {"list":{"map":"any"}},
  "FEED.MARK": "any",
  "FEED.MARKS": {"map":"any"},
  "FEED.UNREAD": "any",
  "FEED.DROP": "any",
  "PRESENCE.LIST": {"map":"any"},
  "FCALL": "any",
  "HELLO": {"map":"any"},
  "PING": "any",
  "ECHO": "any",
  "ACCESS.REVOKE": "any",
  "CLIENT": "any",
  "COMMAND": {"when":{"from":0,"option":"DOCS"},"use":{"map":{"map":"any"}},"otherwise":"any"},
  "CONFIG": {"map":"any"},
  "INFO": "any",
  "SELECT": "any",
};
