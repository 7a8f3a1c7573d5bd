// The runs that wait for an answer, of every Relay.
import type { JSX } from "preact";
import { relayLink, runLink } from "./address";
import { get, pathOf, queryOf } from "./api";
import { Notice, Table } from "./controls";
import { useEachRelay } from "./each-relay";
import { Moment } from "./format";
import { usePoll } from "./poll";
import type { Relay, Run, RunPage, Trace } from "./wire";

const WAITING = { status: "waiting_for_input" };

function Row({ relay, run }: { relay: Relay; run: Run }): JSX.Element {
  const path = pathOf(relay.id, "runs", run.run_id, "trace");
  const question = usePoll(path, () => get<Trace>(path), 30_000).data?.waiting;
  return (
    <tr>
      <td>{relay.label}</td>
      <td>
        <a href={runLink(relay.id, run.run_id)}>
          <code>{run.run_id}</code>
        </a>
      </td>
      <td>{run.user_id}</td>
      <td class="prose">
        <div class="clamped">{question?.prompt}</div>
      </td>
      <td>{question?.expires_at && <Moment at={question.expires_at} />}</td>
    </tr>
  );
}

export function Waiting({ relays }: { relays: Relay[] }): JSX.Element | null {
  const { data } = useEachRelay<RunPage>(relays, `/runs${queryOf({ ...WAITING, limit: 10 })}`);
  if (!data) return null;
  const pages = data.replies.filter(([, page]) => page.runs.length);
  return (
    <section>
      <h2>Waiting for an answer</h2>
      <Notice of={data.failures.join("\n")} />
      {pages.length === 0 ? (
        <p class="muted">No run is waiting.</p>
      ) : (
        <Table label="Waiting runs" columns={["Relay", "Run", "User", "Question", "Answer by"]}>
          {pages.flatMap(([relay, page]) => page.runs.map((run) => <Row key={run.run_id} relay={relay} run={run} />))}
        </Table>
      )}
      {pages.map(
        ([relay, page]) =>
          page.next_cursor && (
            <p key={relay.id}>
              <a href={relayLink(relay.id, WAITING)}>More are waiting in {relay.label}</a>
            </p>
          ),
      )}
    </section>
  );
}
