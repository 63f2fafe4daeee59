import { type KeyboardEvent, type ReactNode, useId, useState } from 'react';
import { completionsOf, rowOf } from './help.ts';
import type { Session } from './session.ts';

/** The command line: Tab completes, and the arrows walk the completions or, without any, the history. */
export function Prompt({ session }: { session: Session }): ReactNode {
  const id = useId();
  const [line, setLine] = useState('');
  const [completions, setCompletions] = useState<string[]>([]);
  const [chosen, setChosen] = useState<number>();
  const [stepsBack, setStepsBack] = useState(0);
  const command = completions[chosen ?? 0] ?? line.trim().split(/\s/)[0].toUpperCase();
  const row = rowOf(command);

  const show = (text: string, offered: string[] = [], back = 0): void => {
    setLine(text);
    setCompletions(offered);
    setChosen(undefined);
    setStepsBack(back);
  };

  const move = (down: number): void => {
    const { length } = completions;
    const back = Math.min(stepsBack - down, session.history.length);
    if (length > 0) setChosen(((chosen ?? (down > 0 ? -1 : 0)) + down + length) % length);
    else if (back >= 0 && back !== stepsBack) show(back === 0 ? '' : (session.history.at(-back) ?? ''), [], back);
  };

  const onKeyDown = (event: KeyboardEvent): void => {
    const { key } = event;
    const accepts = (key === 'Tab' && !event.shiftKey) || (key === 'Enter' && chosen !== undefined);
    if (accepts && completions.length > 0) show(`${command} `);
    else if (key === 'ArrowUp' || key === 'ArrowDown') move(key === 'ArrowDown' ? 1 : -1);
    else if (key === 'Escape') show(line);
    else return;
    event.preventDefault();
  };

  return (
    <form
      className="prompt"
      onSubmit={(event) => {
        event.preventDefault();
        session.enter(line);
        show('');
      }}
    >
      <div
        id={`${id}list`}
        className="completions card"
        role="listbox"
        aria-label="Commands"
        hidden={!completions.length}
      >
        {completions.map((name, index) => (
          <div
            key={name}
            id={`${id}${index}`}
            className="clip"
            role="option"
            tabIndex={-1}
            aria-selected={index === (chosen ?? 0)}
            onMouseDown={(event) => {
              // Leaves the focus in the command line.
              event.preventDefault();
              show(`${name} `);
            }}
          >
            <b>{name}</b> <span className="muted">{rowOf(name)?.syntax}</span>
          </div>
        ))}
      </div>
      <input
        role="combobox"
        aria-label="Command"
        aria-autocomplete="list"
        aria-expanded={completions.length > 0}
        aria-controls={`${id}list`}
        aria-activedescendant={chosen === undefined ? undefined : `${id}${chosen}`}
        aria-describedby={`${id}help`}
        placeholder="Type a command"
        autoComplete="off"
        autoCapitalize="off"
        spellCheck={false}
        value={line}
        onChange={({ target }) => show(target.value, completionsOf(target.value))}
        onBlur={() => show(line)}
        onKeyDown={onKeyDown}
      />
      <p id={`${id}help`} className="help">
        {row ? (
          <>
            <code>{`${command} ${row.syntax}`}</code> {row.summary}
          </>
        ) : (
          'Tab completes. ↑ recalls. “clear” empties the log.'
        )}
      </p>
    </form>
  );
}
