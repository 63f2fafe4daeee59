import type { Identity } from 'keywire/client';
import type { ReactNode } from 'react';
import { onFields, Problem, takeFocus } from './parts.tsx';

interface Props {
  access: Identity['access'];
  error?: Error;
  onSubmit(credential: string): void;
}

/** In local mode a name stands in for a token. */
export function SignIn({ access, error, onSubmit }: Props): ReactNode {
  const isLocal = access === 'local';
  return (
    <main className="centered">
      <form className="card stack sign-in" onSubmit={onFields(({ credential }) => credential && onSubmit(credential))}>
        <h1>{isLocal ? 'Who are you today?' : 'Sign in'}</h1>
        {isLocal ? (
          <p className="muted">
            This gateway is in local mode, so any name will do. Open another tab to be someone else.
          </p>
        ) : (
          <p className="muted">
            This gateway is secured. Paste a token from <code>keywire token --sub alice</code>. It stays in this tab.
          </p>
        )}
        <label>
          {isLocal ? 'Name' : 'Token'}
          <input
            ref={takeFocus}
            name="credential"
            required
            autoComplete="off"
            {...(isLocal
              ? { pattern: '[^:+]+', title: 'Any name without : or +', maxLength: 40 }
              : { type: 'password' })}
          />
        </label>
        <Problem error={error} />
        <button type="submit" className="primary">
          Continue
        </button>
      </form>
    </main>
  );
}
