export const kinds = {
  email: { label: 'E-mail', sample: 'Your invoice for March is ready' },
  chat: { label: 'Chat', sample: 'Lunch at noon?' },
  friend: { label: 'Friend request', sample: 'bob wants to be your friend' },
};

export type Kind = keyof typeof kinds;

export const allKinds = Object.keys(kinds) as Kind[];

/** One feed for each user and kind, so that a kind can be muted and counted by itself. */
export const inboxOf = (user: string, kind: Kind): string => `inbox:${user}:${kind}`;
