// Keeps a component's data fresh.
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Refusal } from "./api";

export const ONCE = Infinity;
const RETRY_MS = 2000;

type Loaded<T> = { data?: T; error?: Error };
export type Poll<T> = Loaded<T> & { refresh: () => Promise<void> };

/**
 * Loads now, and again after each pause. What was loaded under another `key` is never returned, and a null one loads
 * nothing. A change of `stamp` loads again at once, and keeps the old data meanwhile.
 */
export function usePoll<T>(
  key: string | null,
  load: () => Promise<T>,
  pause: number | ((data: T) => number),
  stamp?: string,
): Poll<T> {
  const [state, setState] = useState<Loaded<T> & { key?: string }>({});
  const latest = useRef({ load, pause });
  latest.current = { load, pause };
  const loadNow = useRef(async () => {});

  useLayoutEffect(() => {
    if (key === null) return;
    let timer = 0;
    let newest = 0;
    const schedule = (ms: number) => {
      if (ms !== ONCE) timer = setTimeout(() => (document.hidden ? schedule(500) : step()), ms);
    };
    const step = async () => {
      clearTimeout(timer);
      const mine = ++newest;
      const began = performance.now();
      const { load, pause } = latest.current;
      try {
        const data = await load();
        if (mine !== newest) return;
        setState({ key, data });
        // A service that is slow to answer is asked less often.
        schedule(
          Math.max(typeof pause === "number" ? pause : pause(data), Math.min(2 * (performance.now() - began), 10_000)),
        );
      } catch (error) {
        if (mine !== newest) return;
        const lasting = error instanceof Refusal && error.status < 500 && error.status !== 429;
        setState((old) => ({ key, error: error as Error, data: old.key === key && !lasting ? old.data : undefined }));
        schedule(!lasting ? RETRY_MS : pause === ONCE ? ONCE : 5 * RETRY_MS);
      }
    };
    loadNow.current = step;
    step();
    return () => {
      newest++;
      clearTimeout(timer);
      loadNow.current = async () => {};
    };
  }, [key, stamp]);

  return { ...(state.key === key && state), refresh: () => loadNow.current() };
}

/** Calls `listener` when the user comes back from another window, such as an editor. */
export function useReturn(listener: () => void): void {
  useEffect(() => {
    addEventListener("focus", listener);
    return () => removeEventListener("focus", listener);
  });
}
