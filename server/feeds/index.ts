export type { AfterPost, BeforePost, PostDraft, RetentionRule, StoredPost } from './options.ts';
