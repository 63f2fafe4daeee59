/** Redis commands that Keywire refuses by name, under the feature that they belong to. */
export const unsupportedCommands: { readonly [feature: string]: readonly string[] } = {
  bitmaps: ['SETBIT', 'GETBIT', 'BITCOUNT', 'BITPOS', 'BITOP', 'BITFIELD', 'BITFIELD_RO'],
  'geo indexes': [
    'GEOADD',
    'GEODIST',
    'GEOHASH',
    'GEOPOS',
    'GEOSEARCH',
    'GEOSEARCHSTORE',
    'GEORADIUS',
    'GEORADIUS_RO',
    'GEORADIUSBYMEMBER',
    'GEORADIUSBYMEMBER_RO',
  ],
  HyperLogLog: ['PFADD', 'PFCOUNT', 'PFMERGE'],
  'consumer groups': ['XGROUP', 'XREADGROUP', 'XACK', 'XPENDING', 'XCLAIM', 'XAUTOCLAIM'],
  replication: ['REPLICAOF', 'SLAVEOF', 'SYNC', 'PSYNC', 'REPLCONF', 'FAILOVER', 'ROLE', 'WAIT', 'WAITAOF'],
  'databases other than 0': ['MOVE', 'SWAPDB'],
};
