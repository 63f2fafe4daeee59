import { type Feed, plainText, useFeed, useKeywire, useLive } from 'keywire/react';
import { type ReactNode, useEffect } from 'react';
import { Icon } from '../common/icon.tsx';
import { Badge, Problem, useAttempt } from '../common/parts.tsx';
import { Inbox } from './inbox.tsx';
import { allKinds, inboxOf, type Kind } from './kinds.ts';
import { Sender } from './sender.tsx';
import { type Toast, Toasts, useToasts } from './toasts.tsx';

function useInbox(user: string, kind: Kind, onNotice: (notice: Toast) => void, paused = false): Feed<string> {
  return useFeed(inboxOf(user, kind), {
    format: plainText,
    pageSize: 20,
    paused,
    onPost: (post) => onNotice({ ...post, kind }),
  });
}

export function Notifications({ user }: { user: string }): ReactNode {
  const kw = useKeywire();
  const { toasts, show, dismiss } = useToasts();
  const [error, attempt] = useAttempt();

  // Stored, and announced on a channel, so that all of the user's tabs agree on it.
  const busyKey = `busy:${user}`;
  const isBusy = useLive(busyKey, () => kw.get(busyKey)).value === 'true';
  const setBusy = (value: boolean): void => attempt(kw.multi().set(busyKey, `${value}`).publish(busyKey, '').exec());

  const inboxes = {
    email: useInbox(user, 'email', show),
    chat: useInbox(user, 'chat', show, isBusy),
    friend: useInbox(user, 'friend', show),
  };
  const heard = allKinds.filter((kind) => kind !== 'chat' || !isBusy);
  const unread = heard.reduce((sum, kind) => sum + inboxes[kind].unread, 0);

  useEffect(() => {
    document.title = `${unread > 0 ? `(${unread}) ` : ''}Notifications · Keywire`;
  }, [unread]);

  return (
    <main className="notifications">
      <div className="columns">
        <section className="card" aria-label="Inbox">
          <header className="row inbox-head">
            <span className="bell" role="status" aria-label={`${unread} unread`}>
              <Icon name="bell" />
              <Badge count={unread} />
            </span>
            <h1 className="grow">Inbox</h1>
            <label className="switch">
              <input
                type="checkbox"
                role="switch"
                checked={isBusy}
                aria-checked={isBusy}
                onChange={({ target }) => setBusy(target.checked)}
              />
              Busy
            </label>
            <button
              type="button"
              disabled={unread === 0}
              onClick={() => attempt(Promise.all(heard.map((kind) => inboxes[kind].markRead())))}
            >
              Mark all read
            </button>
          </header>
          {isBusy && <p className="banner">Chat is unsubscribed. Its notices wait until you are free.</p>}
          <Problem error={error} />
          <Inbox user={user} inboxes={inboxes} heard={heard} />
        </section>
        <Sender user={user} />
      </div>
      <Toasts toasts={toasts} onDismiss={dismiss} />
    </main>
  );
}
