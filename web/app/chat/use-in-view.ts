import { useEffect, useState } from 'react';

/** Whether the user can see an element: it is scrolled into view, in a tab that is showing. */
export function useInView(): [isInView: boolean, ref: (element: Element | null) => void] {
  const [element, ref] = useState<Element | null>(null);
  const [isOnScreen, setIsOnScreen] = useState(false);
  const [isTabHidden, setIsTabHidden] = useState(document.hidden);

  useEffect(() => {
    if (!element) return undefined;
    const observer = new IntersectionObserver((changes) => setIsOnScreen(changes.at(-1)?.isIntersecting === true));
    const onVisibility = (): void => setIsTabHidden(document.hidden);
    onVisibility();
    observer.observe(element);
    document.addEventListener('visibilitychange', onVisibility);
    return () => {
      observer.disconnect();
      document.removeEventListener('visibilitychange', onVisibility);
      setIsOnScreen(false);
    };
  }, [element]);

  return [isOnScreen && !isTabHidden, ref];
}
