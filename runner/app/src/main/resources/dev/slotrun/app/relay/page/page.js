"use strict";
// The list of Relays, one Relay's runs, and the addresses: #/RELAY, #/RELAY/runs/RUN and #/RELAY/runs/RUN/steps/NODE.

let relays = [];
let shown = {};

function address() {
  try {
    const [, relayId, , runId, , stepId] = location.hash.split("/").map(decodeURIComponent);
    return { relayId, runId, stepId };
  } catch {
    return {};
  }
}

function releaseBadge({ problems, active_version }) {
  if (problems.length) return h("span", { class: "badge bad" }, problems.length, problems.length > 1 ? " problems" : " problem");
  return h("span", { class: "tag" }, active_version ?? "draft");
}

function drawRelays() {
  const { relayId } = address();
  redraw($("#relays"), [relays, relayId], () =>
    relays.map((relay) => {
      const attributes = { href: "#" + pathOf(relay.id), "data-key": relay.workspace, "aria-current": relay.id === relayId };
      return h("a", { title: relay.workspace, ...attributes }, h("span", {}, relay.label), releaseBadge(relay));
    }),
  );
}

async function loadRelays() {
  relays = (await api("")).relays;
  drawRelays();
}

function table(label, names, rows) {
  const head = h("tr", {}, names.map((name) => h("th", { scope: "col" }, name)));
  const body = rows.map((cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell))));
  return h("div", { class: "card" }, h("table", { "aria-label": label }, h("thead", {}, head), h("tbody", {}, body)));
}

function showHome(view) {
  document.title = "Slotrun";
  poll(view, async () => {
    await loadRelays();
    const rows = relays.map((relay) => [
      h("a", { href: "#" + pathOf(relay.id), "data-key": relay.workspace }, relay.label),
      h("code", {}, relay.workspace),
      relay.functions.join(", "),
      releaseBadge(relay),
    ]);
    redraw(view, relays, () => [
      h("header", {}, h("h1", {}, "Relays")),
      rows.length
        ? table("All Relays", ["Relay", "Folder", "Functions", "Release"], rows)
        : h("p", { class: "empty" }, "No Relays yet. Make one with ", h("code", {}, "slotrun relay init DOCS/Workflow/my-relay")),
    ]);
    return 5000;
  });
}

function askToStart(relay) {
  const dialog = $("#start");
  const form = $("form", dialog);
  const { function: name, user, input, cancel } = form.elements;
  name.replaceChildren(...relay.functions.map((known) => h("option", { value: known }, known)));
  input.value = [...indented(relay.sample_input_text)].map(([text]) => text).join("");
  say($(".notice", form), "");
  cancel.onclick = () => dialog.close();
  // One key for each filling-in of the form, so that a double click starts one run.
  const newKey = () => "page-" + crypto.getRandomValues(new Uint32Array(4)).join("-");
  let key = newKey();
  form.oninput = () => (key = newKey());
  form.onsubmit = async (event) => {
    event.preventDefault();
    try {
      JSON.parse(input.value);
      // The input goes as it was typed: parsed and written again, a long number would lose digits.
      const body = `{"function":${JSON.stringify(name.value)},"idempotency_key":"${key}","input":${input.value}}`;
      const run = await api(pathOf(relay.id, "runs"), { method: "POST", body, headers: { "X-User-ID": user.value } });
      dialog.close();
      location.hash = pathOf(relay.id, "runs", run.run_id);
    } catch (error) {
      say($(".notice", form), (error instanceof SyntaxError ? "The input is not JSON: " : "") + error.message);
    }
  };
  dialog.showModal();
}

function showRelay(view, relayId) {
  const [heading, problems, runs] = [h("header"), h("div"), h("div")];
  const refusal = h("p", { class: "notice bad", role: "alert", hidden: true });
  view.append(heading, refusal, problems, runs);
  const cursors = [];
  const turn = (label, change) => h("button", { "data-key": "turn", click: () => (change(), refresh()) }, label);
  const publish = () => call(pathOf(relayId, "releases"), { method: "POST" }).then(loadRelays).then(refresh);

  const refresh = poll(view, async () => {
    const cursor = cursors.length ? "?cursor=" + encodeURIComponent(cursors.at(-1)) : "";
    const page = await api(pathOf(relayId, "runs") + cursor);
    if (!relays.some((relay) => relay.id === relayId)) await loadRelays();
    const folders = relays.filter((relay) => relay.id === relayId);
    const relay = folders.find((folder) => folder.active_version) ?? folders[0] ?? { label: relayId, functions: [] };
    if (view.isConnected) document.title = `${relay.label} · Slotrun`;
    redraw(heading, relay, () => [
      h("div", {}, h("code", { class: "muted" }, relay.workspace), h("h1", {}, relay.label, h("span", { class: "tag" }, relay.active_version ?? "not published"))),
      action("Publish", refusal, publish, { title: "Make the folder, as it is now, the active release" }),
      h("button", { class: "primary", "data-key": "start", disabled: !relay.functions.length, click: () => askToStart(relay) }, "Start a run"),
    ]);
    redraw(problems, folders, () =>
      folders.filter((folder) => folder.problems.length).map((folder) =>
        h("div", { class: "notice bad" }, h("strong", {}, `Problems in ${folder.workspace}`), h("ul", {}, folder.problems.map((text) => h("li", {}, text)))),
      ),
    );
    const rows = () => page.runs.map((run) => [
      h("a", { href: "#" + pathOf(relayId, "runs", run.run_id), "data-key": run.run_id }, h("code", {}, run.run_id)),
      badge(run.status),
      run.user_id,
      run.function,
      run.version,
      moment(run.started_at),
      run.finished_at && duration(run.started_at, run.finished_at),
    ]);
    redraw(runs, [page, cursors], () => [
      page.runs.length
        ? table("Runs", ["Run", "Status", "User", "Function", "Release", "Started", "Duration"], rows())
        : h("p", { class: "empty" }, "No runs yet."),
      h("div", { class: "actions" },
        cursors.length > 0 && turn("Newer", () => cursors.pop()),
        page.next_cursor && turn("Older", () => cursors.push(page.next_cursor))),
    ]);
    return 1500;
  });
}

function navigate() {
  const { relayId, runId, stepId } = address();
  if (!shown.view || shown.relayId !== relayId || shown.runId !== runId) {
    const view = h("div", { class: "view" });
    $("main").replaceChildren(view);
    if (shown.view) $("main").focus();
    shown = { view, relayId, runId };
    if (runId) shown.select = showRun(view, relayId, runId);
    else if (relayId) showRelay(view, relayId);
    else showHome(view);
  }
  shown.select?.(stepId);
  drawRelays();
}

$("#sign-out").onclick = () => (localStorage.removeItem(TOKEN), location.reload());
addEventListener("hashchange", navigate);
poll($("#relays"), () => loadRelays().then(() => 10_000));
navigate();
