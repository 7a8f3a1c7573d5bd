"use strict";
// Draws a run from top to bottom. An edge that skips rows gets a lane of its own in each, so it crosses no node.

const BOX = { width: 216, height: 58, lane: 40, gapX: 28, gapY: 54, margin: 20 };

/** Gives each node its row and its middle, and each edge the places that it passes. */
function layOut(graph) {
  const places = new Map(graph.map((node) => [node.step_id, { node, row: 0, width: BOX.width, above: [] }]));
  const edges = [...places.values()].flatMap((from) =>
    [...Map.groupBy(from.node.next, (next) => next.step_id)]
      .filter(([target]) => places.has(target))
      .map(([target, routes]) => ({ from, to: places.get(target), routes })),
  );
  for (let moved = true; moved; ) {
    moved = false;
    for (const { from, to } of edges) if (to.row <= from.row) (to.row = from.row + 1), (moved = true);
  }
  const rows = [[[...places.values()][0]]];
  for (const edge of edges) {
    edge.way = [edge.from];
    for (let row = edge.from.row + 1; row <= edge.to.row; row++) {
      const place = row === edge.to.row ? edge.to : { row, width: BOX.lane, above: [] };
      if (!place.above.length) (rows[row] ??= []).push(place);
      place.above.push(edge.way.at(-1));
      edge.way.push(place);
    }
  }
  for (const row of rows) {
    const wanted = (place) => place.above.reduce((sum, above) => sum + above.x, 0) / (place.above.length || 1);
    let edge = -Infinity;
    for (const place of row.sort((a, b) => wanted(a) - wanted(b))) {
      place.x = Math.max(wanted(place), edge + BOX.gapX + place.width / 2);
      place.y = BOX.margin + place.row * (BOX.height + BOX.gapY);
      edge = place.x + place.width / 2;
    }
    const drift = row.reduce((sum, place) => sum + place.x - wanted(place), 0) / row.length;
    for (const place of row) place.x -= drift;
  }
  const all = rows.flat();
  const left = Math.min(...all.map((place) => place.x - place.width / 2)) - BOX.margin;
  for (const place of all) place.x -= left;
  const width = Math.max(...all.map((place) => place.x + place.width / 2)) + BOX.margin;
  return { nodes: all.filter((place) => place.node), edges, width, height: rows.at(-1)[0].y + BOX.height + BOX.margin };
}

/** The nodes that the run has passed or may still reach. */
function stillOpen(graph, last) {
  const open = new Set([graph[0].step_id]);
  for (const id of open) {
    const taken = last.get(id)?.route_id;
    for (const next of graph.find((node) => node.step_id === id)?.next ?? []) {
      if (!taken || taken === next.route_id) open.add(next.step_id);
    }
  }
  return open;
}

function drawEdge({ from, routes, way }, attempt) {
  const taken = attempt?.status === "completed" && routes.some((route) => route.route_id === attempt.route_id);
  let d = `M${from.x} ${from.y + BOX.height}`;
  way.slice(1).forEach((place, index) => {
    const middle = place.y - BOX.gapY / 2;
    d += `C${way[index].x} ${middle} ${place.x} ${middle} ${place.x} ${place.y - 6}`;
    d += place.node ? "m-4 -4l4 5l4 -5" : `V${place.y + BOX.height}`;
  });
  const names = routes.map((route) => route.route_name || route.route_id || "").join(", ");
  const at = { x: (from.x + 2 * way[1].x) / 3, y: way[1].y - BOX.gapY / 2 + 5 };
  const label = names && svg("text", at, svg("title", {}, names), names.length > 20 ? names.slice(0, 19) + "…" : names);
  return svg("g", { class: taken ? "edge taken" : "edge" }, svg("path", { d }), label);
}

function drawGraph(run, selected, linkTo) {
  const { nodes, edges, width, height } = layOut(run.graph);
  const last = new Map(run.attempts.map((attempt) => [attempt.step_id, attempt]));
  const open = stillOpen(run.graph, last);
  const boxes = nodes.map(({ node, x, y }) => {
    const attempt = last.get(node.step_id);
    const [state, tone] = STATES[attempt?.status ?? (open.has(node.step_id) ? "pending" : "skipped")];
    const time = attempt && duration(attempt.started_at, attempt.finished_at ?? run.now);
    const box = h(
      "a",
      { class: "node " + tone, href: linkTo(node.step_id), "data-key": node.step_id, "aria-current": node.step_id === selected },
      h("strong", { title: node.title }, node.title || node.step_id),
      h("span", { class: "kind" }, node.for_each ? "loop" : node.kind),
      h("span", { class: "state" }, state, attempt?.items ? ` · ${progress(attempt.items)}` : attempt?.attempt > 1 && ` · try ${attempt.attempt}`),
      h("span", { class: "time" }, time),
    );
    Object.assign(box.style, { left: x - BOX.width / 2 + "px", top: y + "px", width: BOX.width + "px", height: BOX.height + "px" });
    return box;
  });
  const lines = edges.map((edge) => drawEdge(edge, last.get(edge.from.node.step_id)));
  lines.sort((a, b) => a.classList.length - b.classList.length);
  return h("div", { class: "drawing" }, svg("svg", { width, height, "aria-hidden": true }, lines), boxes);
}
