import type { JSX } from "preact";
import { useTitle } from "./address";
import { Table } from "./controls";
import { folderLink, ReleaseBadge } from "./folders";
import { Schedules } from "./schedules";
import { Waiting } from "./waiting";
import type { Site } from "./wire";

export function Home({ site }: { site: Site }): JSX.Element {
  useTitle("Relays");
  const published = site.relays.filter((relay) => relay.active_version);
  const advice = site.operator ? (
    <>
      No Relays yet. Make one with <code>slotrun relay init DOCS/Workflow/my-relay</code>
    </>
  ) : (
    "This key can call no Relay. Ask the operator."
  );
  return (
    <>
      <header>
        <h1>Relays</h1>
      </header>
      {site.relays.length === 0 ? (
        <p class="empty">{advice}</p>
      ) : (
        <Table label="All Relays" columns={["Relay", site.operator && "Folder", "Release"]}>
          {site.relays.map((relay) => (
            <tr key={relay.workspace ?? relay.id}>
              <td>
                <a href={folderLink(site, relay)}>{relay.label}</a>
              </td>
              {site.operator && (
                <td>
                  <code>{relay.workspace}</code>
                </td>
              )}
              <td>
                <ReleaseBadge relay={relay} />
              </td>
            </tr>
          ))}
        </Table>
      )}
      <Waiting relays={published} />
      {site.operator && <Schedules relays={published} />}
    </>
  );
}
