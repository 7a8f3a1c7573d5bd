// The addresses are #/RELAY, #/RELAY/runs/RUN and #/RELAY/runs/RUN/steps/STEP. A query holds what Back must restore.
import { useLayoutEffect, useState } from "preact/hooks";
import { pathOf, type Query, queryOf } from "./api";

export type Address = { relayId?: string; runId?: string; stepId?: string; query: URLSearchParams };

function parse(hash: string): Address {
  const [path = "", search] = hash.split("?", 2);
  const query = new URLSearchParams(search);
  try {
    const [, relayId, , runId, , stepId] = path.split("/").map(decodeURIComponent);
    return { relayId, runId, stepId, query };
  } catch {
    return { query };
  }
}

export function useAddress(): Address {
  const [hash, setHash] = useState(location.hash);
  useLayoutEffect(() => {
    const follow = () => setHash(location.hash);
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return parse(hash);
}

export const relayLink = (relayId: string, query: Query = {}): string => `#${pathOf(relayId)}${queryOf(query)}`;

export const runLink = (relayId: string, runId: string, stepId?: string, query: Query = {}): string =>
  `#${pathOf(relayId, "runs", runId)}${stepId ? pathOf("steps", stepId) : ""}${queryOf(query)}`;

export function go(link: string): void {
  location.hash = link;
}

export function useTitle(title: string): void {
  useLayoutEffect(() => {
    document.title = `${title} · Slotrun`;
  }, [title]);
}
