import { type ReactNode, useState } from 'react';
import { Icon, IconButton } from '../common/icon.tsx';
import { Preview } from '../common/user-text.tsx';
import { type Kind, kinds } from './kinds.ts';

const SHOWN_MS = 6000;
const MAX_SHOWN = 3;

export interface Toast {
  kind: Kind;
  id: string;
  data: string;
}

export function useToasts(): { toasts: Toast[]; show(toast: Toast): void; dismiss(toast: Toast): void } {
  const [toasts, setToasts] = useState<Toast[]>([]);
  const dismiss = (toast: Toast): void => setToasts((shown) => shown.filter((other) => other !== toast));
  const show = (toast: Toast): void => {
    setToasts((shown) => [...shown, toast].slice(-MAX_SHOWN));
    setTimeout(() => dismiss(toast), SHOWN_MS);
  };
  return { toasts, show, dismiss };
}

export function Toasts({ toasts, onDismiss }: { toasts: Toast[]; onDismiss(toast: Toast): void }): ReactNode {
  return (
    <div className="toasts" role="log" aria-label="New notices">
      {toasts.map((toast) => (
        <div key={toast.kind + toast.id} className="toast notice card row" data-kind={toast.kind}>
          <Icon name={toast.kind} />
          <div className="grow">
            <strong>{kinds[toast.kind].label}</strong>
            <p className="clip">
              <Preview text={toast.data} />
            </p>
          </div>
          <IconButton icon="close" label="Dismiss" onClick={() => onDismiss(toast)} />
        </div>
      ))}
    </div>
  );
}
