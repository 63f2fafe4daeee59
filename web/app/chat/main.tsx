import { mount } from '../common/mount.tsx';
import { Chat } from './chat.tsx';
import './chat.css';

mount({ name: 'Chat', needsUser: true, render: (user) => <Chat user={user} /> });
