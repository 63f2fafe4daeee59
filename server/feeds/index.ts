export type { FeedOptions } from './options.ts';
