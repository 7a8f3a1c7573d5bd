// Several folders can have one id. It belongs to one of them, and the others are copies with an address of their own.
import type { JSX } from "preact";
import { relayLink } from "./address";
import { count } from "./format";
import type { Relay, Site } from "./wire";

/** Without a `workspace`, the one that the id belongs to: the published one, or else the first that is not refused. */
export function folderOf(site: Site, relayId: string, workspace?: string | null): Relay | undefined {
  const folders = site.relays.filter((relay) => relay.id === relayId);
  if (workspace) return folders.find((relay) => relay.workspace === workspace);
  const owners = folders.filter((relay) => !relay.problems?.some((text) => text.includes(`'${relayId}' belongs to `)));
  return owners.find((relay) => relay.active_version) ?? owners[0] ?? folders[0];
}

export const isCopy = (site: Site, relay: Relay): boolean => folderOf(site, relay.id) !== relay;

export const folderLink = (site: Site, relay: Relay): string =>
  relayLink(relay.id, isCopy(site, relay) ? { folder: relay.workspace } : {});

export function ReleaseBadge({ relay: { problems, active_version } }: { relay: Relay }): JSX.Element {
  return problems?.length ? (
    <span class="badge bad">{count(problems.length, "problem")}</span>
  ) : (
    <span class="tag">{active_version ?? "draft"}</span>
  );
}
