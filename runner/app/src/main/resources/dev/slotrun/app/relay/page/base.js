"use strict";
// What every view uses: building elements, calling the API, and showing values.

const $ = (selector, root = document) => root.querySelector(selector);

/** Children that are strings become text, never markup. Attributes and children that are false or absent are skipped. */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}
const present = (children) => children.flat(2).filter((child) => child !== false && child != null);
const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Redraws a part only if its data changed, and keeps the keyboard on the control with the same data-key. */
function redraw(part, data, draw) {
  const state = JSON.stringify(data);
  if (part.drawn === state) return;
  part.drawn = state;
  const focused = part.contains(document.activeElement) && document.activeElement.dataset.key;
  part.replaceChildren(...present([draw()]));
  if (focused) $(`[data-key="${CSS.escape(focused)}"]`, part)?.focus({ preventScroll: true });
}

function say(notice, text) {
  notice.hidden = !text;
  if (notice.textContent !== (text ?? "")) notice.textContent = text;
}

const TOKEN = "slotrun-token";
let signingIn = null;

function signIn(wrong) {
  return (signingIn ??= new Promise((done) => {
    const dialog = $("#sign-in");
    const form = $("form", dialog);
    say($(".notice", form), wrong ? "The service did not accept that token." : "");
    dialog.onclose = () => signingIn && dialog.showModal();
    form.onsubmit = (event) => {
      event.preventDefault();
      // A header takes no other characters, and fetch would refuse to send it at all.
      localStorage.setItem(TOKEN, form.elements.token.value.trim().replace(/[^ -~]/g, "?"));
      form.reset();
      signingIn = null;
      dialog.close();
      done();
    };
    dialog.showModal();
  }));
}

async function call(path, { headers, ...options } = {}) {
  for (;;) {
    const token = localStorage.getItem(TOKEN) ?? "";
    const sent = { "X-Workspace-Token": token, "X-All-Users": "true", ...headers };
    const reply = await fetch("api/relays" + path, { cache: "no-store", ...options, headers: sent });
    $("#sign-out").hidden = !token || reply.status === 401;
    if (reply.ok) return reply;
    if (reply.status !== 401) throw Object.assign(new Error((await reply.text()).trim()), { status: reply.status });
    if (token === (localStorage.getItem(TOKEN) ?? "")) await signIn(token !== "");
  }
}
const api = async (path, options) => (await call(path, options)).json();
const pathOf = (...parts) => parts.map((part) => "/" + encodeURIComponent(part)).join("");

/** Calls `step` now, and again after each pause that it returns, while `part` is on the page. Returns "do it now". */
function poll(part, step) {
  let wake, again;
  (async () => {
    while (part.isConnected) {
      let pause = 2000;
      again = false;
      try {
        if (!document.hidden) pause = await step();
        say($("#offline"), "");
      } catch (error) {
        if (!part.isConnected) return;
        if (error.status === 404) return part.replaceChildren(h("p", { class: "notice bad" }, error.message));
        say($("#offline"), error.status ? error.message : "The service does not answer. Trying again…");
      }
      if (!again) await new Promise((done) => setTimeout((wake = done), pause));
    }
  })();
  return () => ((again = true), wake?.());
}

/** A button that shows in `notice` why its action was refused. */
function action(label, notice, perform, attributes = {}) {
  const click = () => perform().then(() => say(notice, ""), (error) => say(notice, error.message));
  return h("button", { click, "data-key": "action", ...attributes }, label);
}

const STATES = {
  starting: ["Starting", "busy"],
  waiting_for_capacity: ["Waiting", "warn"],
  waiting_for_input: ["Needs an answer", "warn"],
  workflow_running: ["Running", "busy"],
  running: ["Running", "busy"],
  completed: ["Completed", "good"],
  failed: ["Failed", "bad"],
  stopped: ["Stopped", "warn"],
  interrupted: ["Interrupted", "warn"],
  pending: ["Not started", "idle"],
  skipped: ["Not taken", "idle"],
};
const badge = (status) => h("span", { class: "badge " + STATES[status][1] }, STATES[status][0]);

function duration(from, to) {
  const ms = Math.max(0, new Date(to) - new Date(from));
  if (ms < 1000) return `${ms} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(ms / 60_000);
  return minutes < 60 ? `${minutes} min ${Math.floor(ms / 1000) % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}
const moment = (time) =>
  h("time", { datetime: time, title: time }, new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" }));

/** Indents compact JSON as text. Parsing it would round long numbers. Yields each piece with its kind. */
function* indented(text) {
  let depth = 0;
  const line = () => "\n" + "  ".repeat(Math.min(Math.max(depth, 0), 30));
  for (const [token] of text.matchAll(/"(?:[^"\\]|\\.)*(?:":?)?|\{\}|\[\]|[{}[\],]|[^"{}[\],]+/g)) {
    if (token === "{" || token === "[") yield [token + (depth++, line())];
    else if (token === "}" || token === "]") yield [(depth--, line()) + token];
    else if (token === ",") yield [token + line()];
    else if (token[0] === '"') yield token.endsWith('":') ? [token + " ", "key"] : [token, "string"];
    else yield [token, /^[{[]/.test(token) ? null : "scalar"];
  }
}

function valueBlock(label, value) {
  const block = h("pre", { tabindex: 0, "aria-label": label, "data-key": label });
  for (const [text, kind] of indented(value.text)) block.append(kind ? h("span", { class: kind }, text) : text);
  const rest = value.cut && h("p", { class: "muted" }, `The start of ${value.bytes.toLocaleString()} bytes. The API gives all.`);
  return [h("h3", {}, label), block, rest];
}
