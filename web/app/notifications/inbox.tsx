import type { Feed } from 'keywire/react';
import { type ReactNode, useState } from 'react';
import { Icon, IconButton } from '../common/icon.tsx';
import { Badge, Empty, Problem, Time, useAttempt } from '../common/parts.tsx';
import { UserText } from '../common/user-text.tsx';
import { type Kind, kinds } from './kinds.ts';

interface Props {
  user: string;
  inboxes: Record<Kind, Feed<string>>;
  heard: Kind[];
}

export function Inbox({ user, inboxes, heard }: Props): ReactNode {
  const [filter, setFilter] = useState<Kind>();
  const [error, attempt] = useAttempt();
  const only = heard.find((kind) => kind === filter);
  const shown = only ? [only] : heard;
  const feeds = shown.map((kind) => inboxes[kind]);
  const notices = shown
    .flatMap((kind) => inboxes[kind].posts.flatMap((post) => (post.status === 'sent' ? { ...post, kind } : [])))
    .sort((a, b) => a.at - b.at)
    .reverse();

  return (
    <>
      <div className="filters row">
        <button type="button" aria-pressed={!only} onClick={() => setFilter(undefined)}>
          All
        </button>
        {heard.map((kind) => (
          <button key={kind} type="button" aria-pressed={kind === only} onClick={() => setFilter(kind)}>
            {kinds[kind].label} <Badge count={inboxes[kind].unread} />
          </button>
        ))}
      </div>
      <Problem error={error ?? feeds.find((feed) => feed.error)?.error} />
      <ul aria-label="Notices">
        {notices.map(({ kind, id, from, at, data }) => {
          const inbox = inboxes[kind];
          const isUnread = from !== user && id > (inbox.marks.get(user) ?? '');
          return (
            <li key={kind + id} className="notice row" data-kind={kind} data-unread={isUnread}>
              <Icon name={kind} />
              <div className="grow">
                <p>
                  <UserText text={data} />
                </p>
                <small className="muted">{kinds[kind].label} · </small>
                <Time at={at} />
              </div>
              {isUnread && <IconButton icon="check" label="Mark read up to here" onClick={() => inbox.markRead(id)} />}
              <IconButton icon="trash" label="Delete" onClick={() => attempt(inbox.remove(id))} />
            </li>
          );
        })}
      </ul>
      {feeds.some((feed) => feed.hasOlder) && (
        <button
          type="button"
          className="link more"
          onClick={() => attempt(Promise.all(feeds.map((feed) => feed.loadOlder())))}
        >
          Load older notices
        </button>
      )}
      {notices.length === 0 && !feeds.some((feed) => feed.isLoading) && (
        <Empty icon="bell" title="All quiet">
          A notice is stored, so it arrives even if this tab is closed.
        </Empty>
      )}
    </>
  );
}
