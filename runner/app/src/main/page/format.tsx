// Times, counts and states, as a person reads them.
import type { JSX } from "preact";
import type { Progress, RunStatus, StepStatus, Usage } from "./wire";

export type Status = RunStatus | StepStatus | "skipped";

export const STATES: Record<Status, { name: string; tone: string }> = {
  starting: { name: "Starting", tone: "busy" },
  waiting_for_capacity: { name: "Waiting for capacity", tone: "warn" },
  waiting_for_input: { name: "Needs an answer", tone: "warn" },
  workflow_running: { name: "Running", tone: "busy" },
  running: { name: "Running", tone: "busy" },
  completed: { name: "Completed", tone: "good" },
  failed: { name: "Failed", tone: "bad" },
  stopped: { name: "Stopped", tone: "warn" },
  interrupted: { name: "Interrupted", tone: "warn" },
  pending: { name: "Not started", tone: "idle" },
  skipped: { name: "Not taken", tone: "idle" },
};

export const Badge = ({ status }: { status: Status }): JSX.Element => (
  <span class={`badge ${STATES[status].tone}`}>{STATES[status].name}</span>
);

const MOMENTS = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "medium" });

export const Moment = ({ at }: { at: string }): JSX.Element => (
  <time dateTime={at} title={at}>
    {MOMENTS.format(new Date(at))}
  </time>
);

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 60) return `${minutes} min ${Math.floor(ms / 1000) % 60} s`;
  const hours = Math.floor(minutes / 60);
  return hours < 48 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} days`;
}

export const count = (number: number, noun: string): string =>
  `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

export const progress = ({ finished, total }: Progress): string =>
  `${finished.toLocaleString()} of ${total.toLocaleString()}`;

export function tokens(usage: Usage): string {
  const cached = usage.cached_input_tokens ? ` (${usage.cached_input_tokens.toLocaleString()} cached)` : "";
  return `${usage.input_tokens.toLocaleString()} in${cached}, ${usage.output_tokens.toLocaleString()} out, ${count(usage.model_calls, "call")}`;
}
