import { mount } from '../common/mount.tsx';
import { Notifications } from './notifications.tsx';
import './notifications.css';

mount({ name: 'Notifications', needsUser: true, render: (user) => <Notifications user={user} /> });
