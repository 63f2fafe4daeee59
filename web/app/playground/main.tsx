import { mount } from '../common/mount.tsx';
import { Playground } from './playground.tsx';
import './playground.css';
import './console.css';

mount({ name: 'Playground', needsUser: false, render: (_, credential) => <Playground credential={credential} /> });
