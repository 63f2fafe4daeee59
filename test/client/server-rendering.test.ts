import { connect } from 'keywire/client';
import { KeywireProvider, useChannel, useFeed, useLive, usePresence, useRooms, useStatus } from 'keywire/react';
import { createElement } from 'react';
import { renderToString } from 'react-dom/server';
import { describe, expect, it, vi } from 'vitest';

function Page() {
  useChannel('news', () => {});
  const { isLoading } = useFeed('room');
  const [{ unread }] = useRooms(['room']);
  const { value = 'unknown' } = useLive('motd', (kw) => kw.get('motd'));
  return [useStatus(), isLoading, unread, usePresence('room').members.size, value].join(' ');
}

describe('server rendering', () => {
  it('renders every hook as loading, and opens no socket', async () => {
    const [WebSocket, token] = [vi.fn(), vi.fn()];
    const client = connect('/ws', { lazy: true, WebSocket, token });

    expect(renderToString(createElement(KeywireProvider, { client }, createElement(Page)))).toBe(
      'connecting true 0 0 unknown',
    );
    expect(token).not.toHaveBeenCalled();
  });

  it('says what is missing when there is no provider', () => {
    expect(() => renderToString(createElement(Page))).toThrow(/KeywireProvider/);
  });
});
