// Calls the runs API with the operator's token or a user's key.
import type { Site } from "./wire";

const STORED = "slotrun-token";
let seesAllUsers = false;
let askToSignIn: (reason: string) => void = () => {};

export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export const credential = (): string => localStorage.getItem(STORED) ?? "";

export function setCredential(text: string): void {
  // A header takes no other characters, and fetch would refuse to send it at all.
  if (text) localStorage.setItem(STORED, text.trim().replace(/[^ -~]/g, "?"));
  else localStorage.removeItem(STORED);
}

export function onSignedOut(listener: (reason: string) => void): void {
  askToSignIn = listener;
}

export const pathOf = (...parts: (string | number)[]): string =>
  parts.map((part) => `/${encodeURIComponent(part)}`).join("");

export type Query = Record<string, string | number | string[] | undefined>;

/** Empty values are left out. */
export function queryOf(values: Query): string {
  const pairs = Object.entries(values).flatMap(([name, value]) =>
    [value]
      .flat()
      .filter(Boolean)
      .map((one) => [name, String(one)]),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

/** The operator reaches every user's runs, unless `user` names one. */
export async function call(path: string, user?: string, request: RequestInit = {}): Promise<Response> {
  const sent = credential();
  const headers = new Headers({ "X-Workspace-Token": sent });
  // A key is refused if it asks for all users, and the list of Relays is what tells a key from the token.
  if (seesAllUsers && path) headers.set(user ? "X-User-ID" : "X-All-Users", user ? encodeURIComponent(user) : "true");
  const reply = await fetch(`api/relays${path}`, { cache: "no-store", ...request, headers }).catch(() => {
    throw new Error("The service does not answer. Check that it is running.");
  });
  if (reply.ok) return reply;
  const isJson = reply.headers.get("Content-Type")?.includes("json");
  const reason: string = isJson ? (await reply.json()).error : (await reply.text()).trim();
  if (reply.status === 401 && sent === credential()) askToSignIn(reason);
  throw new Refusal(reply.status, reason || `The service answered with status ${reply.status}.`);
}

export const get = async <T>(path: string, user?: string): Promise<T> => (await call(path, user)).json();
export const post = (path: string, body?: string, user?: string): Promise<Response> =>
  call(path, user, { method: "POST", body });

export async function loadSite(): Promise<Site> {
  const site = await get<Site>("");
  seesAllUsers = site.operator;
  return site;
}
