/** Redis's error prefixes, then Keywire's own. A script or a Redis server may answer with others. */
export type ErrorCode =
  | 'ERR'
  | 'WRONGTYPE'
  | 'EXECABORT'
  | 'NOAUTH'
  | 'WRONGPASS'
  | 'NOPERM'
  | 'OOM'
  | 'NOSCRIPT'
  /** The frame is not a valid request. */
  | 'PROTOCOL'
  /** The request is past a stated limit. */
  | 'LIMIT'
  /** The engine is down and the command did not run. */
  | 'UNAVAILABLE'
  /** The engine failed while the command was under way, so it may have run. */
  | 'UNCERTAIN'
  | (string & {});

export const CloseCode = {
  normal: 1000,
  frameTooLarge: 1009,
  internalError: 1011,
  restarting: 1012,
  tryAgainLater: 1013,
  unauthenticated: 4001,
  revoked: 4003,
  slowReader: 4008,
} as const;

export type CloseCode = (typeof CloseCode)[keyof typeof CloseCode];
