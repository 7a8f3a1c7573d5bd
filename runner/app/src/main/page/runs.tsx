// A Relay's runs. The filters and the cursors of the pages so far are in the address.
import type { JSX } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { go, relayLink, runLink } from "./address";
import { get, pathOf, queryOf } from "./api";
import { Form, Notice, Pager, Table } from "./controls";
import { Badge, duration, Moment, STATES } from "./format";
import { usePoll } from "./poll";
import type { RunPage, RunStatus } from "./wire";

const STATUSES: RunStatus[] = [
  "workflow_running",
  "waiting_for_input",
  "waiting_for_capacity",
  "starting",
  "completed",
  "failed",
  "stopped",
];
const lastShown = new Map<string, string>();

/** The list as it was left. */
export const listLink = (relayId: string): string => lastShown.get(relayId) ?? relayLink(relayId);

export function Runs({
  relayId,
  operator,
  query,
}: {
  relayId: string;
  operator: boolean;
  query: URLSearchParams;
}): JSX.Element {
  const filters = { status: query.get("status") ?? "", q: query.get("q") ?? "", user: query.get("user") ?? "" };
  const { status, q, user } = filters;
  const cursors = query.getAll("after");
  const pageLink = (after: string[]) => relayLink(relayId, { ...filters, after });
  lastShown.set(relayId, pageLink(cursors));

  const path = pathOf(relayId, "runs") + queryOf({ status, q, cursor: cursors.at(-1) });
  const { data, error } = usePoll(`${path} ${user}`, () => get<RunPage>(path, user), 1500);
  const next = data?.next_cursor;
  const search = (fields: FormData) =>
    go(relayLink(relayId, Object.fromEntries([...fields].map(([name, text]) => [name, String(text).trim()]))));

  return (
    <section>
      <h2>Runs</h2>
      <div class="bar">
        <Form class="bar" aria-label="Filters" onSend={search}>
          <select
            name="status"
            aria-label="Status"
            value={status}
            onChange={(event) => event.currentTarget.form?.requestSubmit()}
          >
            <option value="">Any status</option>
            {STATUSES.map((one) => (
              <option key={one} value={one}>
                {STATES[one].name}
              </option>
            ))}
          </select>
          <Filter name="q" label="Run id or idempotency key" applied={q} />
          {operator && <Filter name="user" label="User" applied={user} />}
          <button type="submit">Search</button>
        </Form>
        <Pager
          back={["Newer", cursors.length > 0 && (() => go(pageLink(cursors.slice(0, -1))))]}
          on={["Older", !!next && (() => go(pageLink([...cursors, next])))]}
        >
          Page {cursors.length + 1}
        </Pager>
      </div>
      <Notice of={error} />
      {data?.runs.length === 0 && (
        <p class="empty">{status || q || user ? "No run matches. An id or a key must be whole." : "No runs yet."}</p>
      )}
      {!!data?.runs.length && (
        <Table label="Runs" columns={["Run", "Status", "User", "Function", "Release", "Started", "Ended after"]}>
          {data.runs.map((run) => (
            <tr key={run.run_id}>
              <td>
                <a href={runLink(relayId, run.run_id)}>
                  <code>{run.run_id}</code>
                </a>
              </td>
              <td title={run.error}>
                <Badge status={run.status} />
              </td>
              <td>{run.user_id}</td>
              <td>{run.function}</td>
              <td>{run.version}</td>
              <td>
                <Moment at={run.started_at} />
              </td>
              <td>{run.finished_at && duration(Date.parse(run.finished_at) - Date.parse(run.started_at))}</td>
            </tr>
          ))}
        </Table>
      )}
    </section>
  );
}

/** Holds what is being typed, until the address says otherwise. */
function Filter({ name, label, applied }: { name: string; label: string; applied: string }): JSX.Element {
  const [text, setText] = useState(applied);
  useLayoutEffect(() => setText(applied), [applied]);
  return (
    <input
      type="search"
      name={name}
      aria-label={label}
      placeholder={label}
      value={text}
      onInput={(event) => setText(event.currentTarget.value)}
    />
  );
}
