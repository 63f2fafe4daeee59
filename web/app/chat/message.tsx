import type { Feed, Post } from 'keywire/react';
import { type ReactNode, useState } from 'react';
import { IconButton } from '../common/icon.tsx';
import { Avatar, onFields, Problem, Time, takeFocus, useAttempt } from '../common/parts.tsx';
import { Names, UserText } from '../common/user-text.tsx';

/** Messages from one sender within this time share a heading. */
const RUN_MS = 5 * 60_000;

interface Props {
  post: Post;
  previous?: Post;
  user: string;
  room: Feed<string>;
  seenBy?: string[];
}

export function Message({ post, previous, user, room, seenBy }: Props): ReactNode {
  // Undefined until the first edit. After one, the focus goes back to the button that began it.
  const [isEditing, setIsEditing] = useState<boolean>();
  const [error, attempt] = useAttempt();
  const sender = post.from ?? 'system';
  const startsRun = previous?.from !== post.from || post.at - previous.at > RUN_MS;
  const ownId = post.from === user && post.id;

  return (
    <article className="message" data-status={post.status}>
      {startsRun && (
        <header className="row">
          <Avatar name={sender} />
          <strong className="clip">{sender}</strong>
          <Time at={post.at} />
        </header>
      )}
      {ownId && isEditing ? (
        <form
          className="row"
          onSubmit={onFields(({ text }) => attempt(room.edit(ownId, text).then(() => setIsEditing(false))))}
          onKeyDown={({ key }) => key === 'Escape' && setIsEditing(false)}
        >
          <input ref={takeFocus} className="grow" name="text" aria-label="New text" defaultValue={post.data} required />
          <IconButton type="submit" icon="check" label="Save" />
          <IconButton icon="close" label="Cancel" onClick={() => setIsEditing(false)} />
        </form>
      ) : (
        <p>
          <UserText text={post.data} />
          {post.editedAt !== null && <small> (edited)</small>}
          {post.status === 'pending' && <small> Sending…</small>}
        </p>
      )}
      {ownId && !isEditing && (
        <span className="actions card">
          <IconButton
            ref={isEditing === false ? takeFocus : undefined}
            icon="edit"
            label="Edit"
            onClick={() => setIsEditing(true)}
          />
          <IconButton icon="trash" label="Delete" onClick={() => attempt(room.remove(ownId))} />
        </span>
      )}
      {post.status === 'failed' && (
        <div className="row">
          <Problem error={post.error} />
          <button type="button" className="link" onClick={() => room.retry(post.key)}>
            Retry
          </button>
          <button type="button" className="link" onClick={() => room.discard(post.key)}>
            Discard
          </button>
        </div>
      )}
      <Problem error={error} />
      {seenBy && (
        <small className="seen">
          Seen by <Names names={seenBy} />
        </small>
      )}
    </article>
  );
}
