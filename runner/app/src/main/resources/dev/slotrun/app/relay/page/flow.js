"use strict";
// What loops and waits add to a run's view.

const ITEMS_A_PAGE = 50;

const progress = ({ finished, total }) => `${finished.toLocaleString()} of ${total.toLocaleString()}`;

/** Returns a function that shows in `part` one page of a loop's items. */
function itemList(part, stepPath, linkTo, refresh) {
  let first = 0;
  const turn = (label, to, total) =>
    h("button", { "data-key": label, disabled: to < 0 || to >= total, click: () => ((first = to), refresh()) }, label);
  const row = ({ index, step_id, status, error, started_at, finished_at }) =>
    h(
      "tr",
      {},
      h("td", {}, status === "pending" ? `Item ${index}` : h("a", { href: linkTo(step_id), "data-key": step_id }, `Item ${index}`)),
      h("td", { title: error }, badge(status)),
      h("td", { class: "muted" }, finished_at && duration(started_at, finished_at)),
    );
  return async () => {
    const page = await api(`${stepPath}/items?cursor=${first}&limit=${ITEMS_A_PAGE}`);
    redraw(part, page, () => [
      h("h3", {}, `Items: ${progress(page)} finished`),
      h("table", { "aria-label": "Items" }, h("tbody", {}, page.items.map(row))),
      page.total > ITEMS_A_PAGE &&
        h("p", { class: "attempts" }, turn("Earlier items", first - ITEMS_A_PAGE, page.total), turn("Later items", first + ITEMS_A_PAGE, page.total)),
    ]);
  };
}

/** It is drawn once for each question, so nothing that is typed is lost while the run is followed. */
function answerForm(runPath, { step_id, prompt, output_schema, expires_at }, refresh) {
  const answer = h("textarea", { rows: 3, required: true, spellcheck: "false" });
  const send = h("button", { class: "primary" }, "Answer");
  const refusal = h("p", { class: "notice bad", role: "alert", hidden: true });
  async function submit(event) {
    event.preventDefault();
    send.disabled = true;
    try {
      JSON.parse(answer.value);
      // As it was typed: parsed and written again, a long number would lose digits.
      await call(runPath + pathOf("steps", step_id, "answer"), { method: "POST", body: `{"value":${answer.value}}` });
      refresh();
    } catch (error) {
      say(refusal, error instanceof SyntaxError ? `The answer is not JSON (${error.message}). Text needs double quotes.` : error.message);
      send.disabled = false;
    }
  }
  return h(
    "form",
    { class: "question", "aria-label": "Question", submit },
    h("h2", {}, h("code", {}, step_id), " needs an answer", expires_at && [" by ", moment(expires_at)]),
    h("pre", {}, prompt),
    output_schema && h("p", { class: "muted" }, "It must fit ", h("code", {}, JSON.stringify(output_schema))),
    h("label", {}, "Answer, as JSON", answer),
    refusal,
    send,
  );
}
