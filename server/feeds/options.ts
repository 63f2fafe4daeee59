import { z } from 'zod';

/** The part of the config that is about feeds. */
export const feedOptionsShape = {
  retention: z
    .array(
      z.strictObject({
        feeds: z.string(),
        maxCount: z.int().positive().optional(),
        maxAgeMs: z.int().positive().optional(),
      }),
    )
    .default([]),
};

export type FeedOptions = z.output<z.ZodObject<typeof feedOptionsShape>>;
