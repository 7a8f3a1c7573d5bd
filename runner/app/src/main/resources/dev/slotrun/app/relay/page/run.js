"use strict";
// One run: its graph, and beside it either the run's input and result or one node.

const LOG_CHARACTERS_KEPT = 400_000;

/** What these attempts' calls of models add up to, or null if they made none. */
function tokens(attempts) {
  const sum = (name) => attempts.reduce((total, { usage }) => total + (usage?.[name] ?? 0), 0);
  const count = (name) => sum(name).toLocaleString();
  if (!sum("model_calls")) return null;
  const cached = sum("cached_input_tokens") ? ` (${count("cached_input_tokens")} cached)` : "";
  const calls = sum("model_calls") === 1 ? "1 call" : `${count("model_calls")} calls`;
  return `${count("input_tokens")} in${cached}, ${count("output_tokens")} out, ${calls}`;
}

/** As a terminal shows it: of a line that was written over, such as a progress bar, only the last state. */
function redrawn(text) {
  const last = (line) => line.slice(line.lastIndexOf("\r", line.length - 2) + 1);
  return text.replace(/\r+/g, "\r").split("\n").map(last).join("\n");
}

/** Returns an element, and a function that adds what is new in one attempt's log. */
function logTail(path) {
  const block = h("pre", { class: "log", tabindex: 0, "aria-label": "Log" });
  const decoder = new TextDecoder();
  let offset = 0;
  let whole = false;
  async function read(ended) {
    while (!whole) {
      const bytes = await (await call(`${path}?offset=${offset}`)).arrayBuffer();
      if (!bytes.byteLength) return void (whole = ended);
      offset += bytes.byteLength;
      const following = block.scrollHeight - block.scrollTop - block.clientHeight < 30;
      const text = decoder.decode(bytes, { stream: true }).replace(/\x1b\[[0-9;]*m/g, "");
      if (text.includes("\r") || block.lastChild?.data.endsWith("\r")) block.textContent = redrawn(block.textContent + text);
      else block.append(text);
      if (block.textContent.length > LOG_CHARACTERS_KEPT) {
        block.textContent = "[earlier lines are in the run's folder]\n" + block.textContent.slice(-LOG_CHARACTERS_KEPT / 2);
      }
      if (following) block.scrollTop = block.scrollHeight;
      if (!ended && bytes.byteLength < 1 << 20) return;
    }
  }
  return { block, read };
}

/** Returns a function that brings `panel` up to date with a run. */
function nodePanel(panel, runPath, stepId, linkTo, refresh) {
  const [head, items, logs, values] = [h("div"), h("div"), h("div"), h("div")];
  panel.replaceChildren(head, items, logs, values);
  const path = runPath + pathOf("steps", stepId);
  const nodeId = stepId.replace(/\[\d+\]$/, "");
  const showItems = itemList(items, path, linkTo, refresh);
  const attemptsOfItem = () =>
    api(path).then(
      ({ attempts }) => attempts,
      (error) => (error.status === 404 ? [] : Promise.reject(error)),
    );
  let chosen, detail, detailOf, log;
  return async (run) => {
    const node = run.graph.find((known) => known.step_id === nodeId);
    const attempts = nodeId === stepId ? run.attempts.filter((attempt) => attempt.step_id === stepId) : await attemptsOfItem();
    const shown = attempts.find((attempt) => attempt.attempt === chosen) ?? attempts.at(-1);
    const tab = ({ attempt, status, started_at, finished_at }) =>
      h(
        "button",
        { class: "attempt", "data-key": attempt, "aria-pressed": String(attempt === shown.attempt), click: () => ((chosen = attempt), refresh()) },
        `Attempt ${attempt}`,
        badge(status),
        h("span", { class: "muted" }, finished_at && duration(started_at, finished_at)),
      );
    redraw(head, [attempts, shown], () => [
      h("h2", {}, node?.title || stepId),
      h("p", { class: "muted" }, node?.kind, " ", h("code", {}, stepId)),
      nodeId !== stepId && h("p", {}, h("a", { href: linkTo(nodeId), "data-key": "loop" }, "← All items")),
      nodeId === stepId && node?.for_each && h("p", { class: "muted" }, "For each item of ", h("code", {}, node.for_each)),
      node?.description ? h("p", {}, node.description) : null,
      tokens(attempts) && h("p", { class: "muted" }, "Tokens: ", tokens(attempts)),
      shown ? h("div", { class: "attempts" }, attempts.map(tab)) : h("p", { class: "empty" }, "This node has not run."),
      shown?.error && h("p", { class: "notice " + STATES[shown.status][1] }, shown.error),
    ]);
    if (!shown) return;
    if (attempts.some((attempt) => attempt.items)) await showItems();
    const awaitsPrompt = node?.kind === "agent" && !shown.items && !shown.finished_at && !detail?.attempts.at(-1).prompt;
    if (detailOf !== JSON.stringify(attempts) || awaitsPrompt) {
      detail = await api(path);
      detailOf = JSON.stringify(attempts);
    }
    const prompt = detail.attempts.find((attempt) => attempt.attempt === shown.attempt)?.prompt;
    const turn = (role, text) => h("div", { class: "turn" }, h("span", { class: "muted" }, role), h("pre", {}, text));
    redraw(values, [shown, Boolean(prompt), Boolean(detail.output)], () => [
      shown.status === "completed" && detail.output && valueBlock("Output", detail.output),
      prompt && node?.kind === "wait" && [h("h3", {}, "Question"), h("pre", {}, prompt.messages[0])],
      prompt &&
        node?.kind !== "wait" && [h("h3", {}, "Rendered prompt"), turn("system", prompt.system), ...prompt.messages.map((text) => turn("user", text))],
    ]);
    if (node?.kind === "wait" || (node?.for_each && nodeId === stepId)) return;
    redraw(logs, shown.attempt, () => [h("h3", {}, "Log"), (log = logTail(path + pathOf("logs", shown.attempt))).block]);
    await log.read(Boolean(shown.finished_at));
  };
}

function overviewPanel(panel, runPath) {
  const part = h("div");
  panel.replaceChildren(part);
  let input, result;
  return async (run) => {
    input ??= await api(runPath + "/input");
    if (run.status === "completed") result ??= (await api(runPath + pathOf("steps", run.attempts.at(-1).step_id))).output;
    redraw(part, Boolean(result), () => [
      h("h2", {}, "Overview"),
      h("p", { class: "muted" }, "Choose a node to see its attempts, log and output."),
      result && valueBlock("Result", result),
      valueBlock("Input", input),
      h("h3", {}, "Folder"),
      h("code", {}, run.run_folder),
    ]);
  };
}

/** Returns a function that selects a node, or the overview. */
function showRun(view, relayId, runId) {
  const path = pathOf(relayId, "runs", runId);
  const linkTo = (stepId) => "#" + path + "/steps" + pathOf(stepId);
  const [heading, facts, errors, question] = [h("header"), h("dl"), h("div"), h("div")];
  const refusal = h("p", { class: "notice bad", role: "alert", hidden: true });
  const canvas = h("section", { class: "canvas", "aria-label": "Graph" });
  const panel = h("section", { class: "panel", "aria-label": "Details" });
  view.append(heading, facts, refusal, errors, question, h("div", { class: "split" }, canvas, panel));
  document.title = `${runId} · Slotrun`;
  let selected, updatePanel;
  const post = (verb) => () => call(`${path}/${verb}`, { method: "POST" }).then(refresh);
  const fact = (name, value) => h("div", {}, h("dt", {}, name), h("dd", {}, value));

  const refresh = poll(view, async () => {
    const run = await api(path + "/trace");
    const clock = run.terminal || run.now;
    const label = relays.find((relay) => relay.id === relayId)?.label ?? relayId;
    redraw(heading, [run.status, label], () => [
      h("div", {}, h("a", { href: "#" + pathOf(relayId), "data-key": "up" }, "← ", label), h("h1", {}, h("code", {}, runId), badge(run.status))),
      !run.terminal && action("Stop", refusal, post("stop")),
      run.terminal && run.status !== "completed" && action("Resume", refusal, post("resume"), { class: "primary" }),
    ]);
    redraw(facts, [run.finished_at, clock, run.usage], () => [
      fact("Function", run.function),
      fact("Release", run.version),
      fact("User", run.user_id),
      fact("Started", moment(run.started_at)),
      fact("Duration", duration(run.started_at, run.finished_at ?? run.now)),
      tokens([run]) && fact("Tokens", tokens([run])),
    ]);
    const troubles = [...new Set([run.error, run.problem, run.graph_error])];
    redraw(errors, troubles, () => troubles.map((text) => text && h("p", { class: "notice bad" }, text)));
    redraw(question, [run.waiting, run.waiting && run.attempts.length], () => run.waiting && answerForm(path, run.waiting, refresh));
    redraw(canvas, [run.attempts, run.graph.length, selected, clock], () => [
      h("a", { class: "overview", href: "#" + path, "data-key": "/", "aria-current": !selected }, "Input and result"),
      run.graph.length
        ? drawGraph(run, selected, linkTo)
        : h("ul", {}, run.attempts.map(({ step_id }) => h("li", {}, h("a", { href: linkTo(step_id) }, step_id)))),
    ]);
    await updatePanel(run);
    return run.terminal || run.waiting ? 3000 : 400;
  });

  return (stepId) => {
    selected = stepId;
    updatePanel = stepId ? nodePanel(panel, path, stepId, linkTo, refresh) : overviewPanel(panel, path);
    refresh();
  };
}
