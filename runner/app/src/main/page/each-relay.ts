import { get, pathOf } from "./api";
import { type Poll, usePoll } from "./poll";
import type { Relay } from "./wire";

type Replies<T> = { replies: [Relay, T][]; failures: string[] };

/** Asks each Relay for `below`, one at a time, so that the browser keeps connections for what the user does next. */
export function useEachRelay<T>(relays: Relay[], below: string): Poll<Replies<T>> {
  async function load() {
    const all: Replies<T> = { replies: [], failures: [] };
    for (const relay of relays) {
      await get<T>(pathOf(relay.id) + below).then(
        (reply) => all.replies.push([relay, reply]),
        (error: Error) => all.failures.push(`${relay.label}: ${error.message}`),
      );
    }
    return all;
  }
  return usePoll(below, load, 5000, JSON.stringify(relays.map((relay) => [relay.id, relay.active_version])));
}
