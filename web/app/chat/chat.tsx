import { plainText, useKeywire, useLive, usePresence, useRooms } from 'keywire/react';
import { type ReactNode, useState } from 'react';
import { Icon, IconButton } from '../common/icon.tsx';
import { Avatar, Badge, onFields, Problem, useAttempt } from '../common/parts.tsx';
import { Preview } from '../common/user-text.tsx';
import { Conversation } from './conversation.tsx';
import { isDirect, openDirect, openRooms, titleOf } from './rooms.ts';

export function Chat({ user }: { user: string }): ReactNode {
  const kw = useKeywire();
  const direct = useLive(`rooms:${user}`, () => kw.smembers(`rooms:${user}`));
  const rooms = useRooms([...openRooms, ...(direct.value ?? []).toSorted()], { format: plainText });
  const { members: online } = usePresence('chat:online');
  const [current, setCurrent] = useState(openRooms[0]);
  // A phone has room for the list or the conversation, not both.
  const [pane, setPane] = useState<'list' | 'conversation'>('conversation');
  const [error, attempt] = useAttempt();

  const show = (feed: string): void => {
    setCurrent(feed);
    setPane('conversation');
  };
  const writeTo = (other: string): void => attempt(openDirect(kw, user, other).then(show));

  const links = rooms.map(({ feed, unread, last }) => {
    const title = titleOf(feed, user);
    return (
      <li key={feed}>
        <button type="button" className="room" aria-current={feed === current} onClick={() => show(feed)}>
          {isDirect(feed) ? <Avatar name={title} isOnline={online.has(title)} /> : <Icon name="hash" />}
          <span className="grow">
            <strong className="clip">{title}</strong>
            <small className="clip">
              {last ? (
                <>
                  <Preview text={last.from ?? 'system'} />: <Preview text={last.data} />
                </>
              ) : (
                'No messages yet'
              )}
            </small>
          </span>
          <Badge count={unread} />
        </button>
      </li>
    );
  });

  return (
    <main className="chat" data-pane={pane}>
      <nav className="rooms" aria-label="Conversations">
        <h1 className="caption">Rooms</h1>
        <ul>{links.slice(0, openRooms.length)}</ul>
        <h2 className="caption">Direct messages</h2>
        <ul>{links.slice(openRooms.length)}</ul>
        <form
          className="row"
          onSubmit={onFields(({ other }, form) => {
            writeTo(other);
            form.reset();
          })}
        >
          <input className="grow" name="other" aria-label="User to write to" placeholder="Write to…" required />
          <IconButton type="submit" icon="plus" label="Start a conversation" />
        </form>
        <Problem error={error ?? direct.error} />
        <h2 className="caption">Online · {online.size}</h2>
        <ul aria-label="Online">
          {[...online.keys()].sort().map((name) => (
            <li key={name}>
              <button type="button" className="room" disabled={name === user} onClick={() => writeTo(name)}>
                <Avatar name={name} isOnline />
                <span className="clip">{name === user ? `${name} (you)` : name}</span>
              </button>
            </li>
          ))}
        </ul>
      </nav>
      <Conversation key={current} feed={current} user={user} onBack={() => setPane('list')} />
    </main>
  );
}
