// When each schedule next fires, and where each webhook listens.
import type { JSX } from "preact";
import { relayLink } from "./address";
import { Notice, Table } from "./controls";
import { useEachRelay } from "./each-relay";
import { duration, Moment } from "./format";
import type { Relay, Schedule } from "./wire";

const nextOf = (entry: Schedule): number =>
  entry.schedule_type === "cron" ? Date.parse(entry.next_at) : Number.MAX_VALUE;

function Timing({ entry }: { entry: Schedule }): JSX.Element {
  return entry.schedule_type === "cron" ? (
    <>
      <td>
        <code>{entry.cron_expression}</code> <span class="muted">{entry.timezone}</span>
      </td>
      <td>
        <Moment at={entry.next_at} /> <span class="muted">in {duration(nextOf(entry) - Date.now())}</span>
        <Notice of={entry.problem} />
      </td>
    </>
  ) : (
    <>
      <td>
        <code>POST {entry.path}</code>
      </td>
      <td class="muted">{entry.has_secret ? "At each delivery" : "Not until it has a secret"}</td>
    </>
  );
}

export function Schedules({ relays }: { relays: Relay[] }): JSX.Element | null {
  const { data } = useEachRelay<{ schedules: Schedule[] }>(relays, "/schedules");
  if (!data) return null;
  const rows = data.replies.flatMap(([relay, { schedules }]) => schedules.map((entry) => ({ relay, entry })));
  if (!rows.length && !data.failures.length) return null;
  rows.sort((a, b) => nextOf(a.entry) - nextOf(b.entry));
  return (
    <section>
      <h2>Schedules and webhooks</h2>
      <Notice of={data.failures.join("\n")} />
      <Table label="Schedules" columns={[relays.length > 1 && "Relay", "Name", "User", "Trigger", "Next run"]}>
        {rows.map(({ relay, entry }) => (
          <tr key={`${relay.id}/${entry.id}`}>
            {relays.length > 1 && (
              <td>
                <a href={relayLink(relay.id)}>{relay.label}</a>
              </td>
            )}
            <td>{entry.name || entry.id}</td>
            <td>{entry.run_as}</td>
            <Timing entry={entry} />
          </tr>
        ))}
      </Table>
    </section>
  );
}
