// Buttons, forms and tables. A control that cannot be used keeps its place and the focus, so no other gets its click.
import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

type Parent = { children: ComponentChildren };

export function Notice({ of, tone = "bad" }: { of?: Error | string | false; tone?: string }): JSX.Element | null {
  return of ? (
    <p class={`notice ${tone}`} role="alert">
      {typeof of === "string" ? of : of.message}
    </p>
  ) : null;
}

type Action = { busy: boolean; error?: Error; perform: (work: () => Promise<unknown>) => Promise<void> };

/** Does one thing at a time. Why it was refused is kept until the next try, or until `situation` changes. */
export function useAction(situation: string): Action {
  const [busy, setBusy] = useState(false);
  const [failed, setFailed] = useState<Error>();
  const working = useRef(false);
  useLayoutEffect(() => setFailed(undefined), [situation]);
  async function perform(work: () => Promise<unknown>) {
    if (working.current) return;
    working.current = true;
    setBusy(true);
    setFailed(undefined);
    await work().catch(setFailed);
    working.current = false;
    setBusy(false);
  }
  return { busy, error: failed, perform };
}

type ButtonProps = Parent & { onPress: () => void; off?: boolean; kind?: string; label?: string; repeats?: boolean };

/** The second click of a double click counts only if it `repeats`. */
export function Button({ onPress, off, kind, label, repeats, children }: ButtonProps): JSX.Element {
  return (
    <button
      type="button"
      class={kind}
      aria-label={label}
      aria-disabled={!!off}
      onClick={(click) => !off && (repeats || click.detail < 2) && onPress()}
    >
      {children}
    </button>
  );
}

export function Form({
  onSend,
  children,
  ...rest
}: Parent & { onSend: (fields: FormData) => void; class?: string; "aria-label"?: string }): JSX.Element {
  return (
    <form
      {...rest}
      onSubmit={(event) => {
        event.preventDefault();
        onSend(new FormData(event.currentTarget));
      }}
    >
      {children}
    </form>
  );
}

/** Open for as long as it is rendered, so it cannot outlast the view that it belongs to. */
export function Dialog({ title, onClose, children }: Parent & { title: string; onClose: () => void }): JSX.Element {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    // Closing gives the focus back.
    return () => dialog?.close();
  }, []);
  return (
    <dialog ref={element} aria-label={title} onClose={(event) => event.currentTarget.isConnected && onClose()}>
      <h2>{title}</h2>
      {children}
    </dialog>
  );
}

export function Table({
  label,
  columns,
  children,
}: Parent & { label: string; columns: (string | false)[] }): JSX.Element {
  return (
    <div class="card">
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map(
              (name) =>
                name && (
                  <th key={name} scope="col">
                    {name}
                  </th>
                ),
            )}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

type Turn = [label: string, turn: (() => void) | false];

export function Pager({ back, on, children }: Partial<Parent> & { back: Turn; on: Turn }): JSX.Element {
  const button = ([label, turn]: Turn) => (
    <Button off={!turn} onPress={turn || (() => {})} repeats>
      {label}
    </Button>
  );
  return (
    <div class="actions">
      <span class="muted">{children}</span>
      {button(back)}
      {button(on)}
    </div>
  );
}
