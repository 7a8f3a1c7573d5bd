// Where a plan's nodes and edges go, from top to bottom.
import { type EdgeLabel, Graph, type GraphLabel, layout, type NodeLabel } from "@dagrejs/dagre";
import { titleOf } from "./nodes";
import type { PlanNode, Route } from "./wire";

type Point = { x: number; y: number };
/** By its middle. */
export type Box = Point & { width: number; height: number };
/** One that is too long to follow ends at `stub`, which names its target. */
export type Edge = {
  from: string;
  to: string;
  routes: Route[];
  points: Point[];
  label: string;
  labelAt: Point;
  stub?: Box;
};
export type Layout = { width: number; height: number; boxes: Map<string, Box>; edges: Edge[] };

const NODE_WIDTH = 240;
const HEIGHT_BESIDES_TITLE = 54;
/** In rows. Dagre's time grows with the rows that all edges cross. */
const LONGEST_EDGE = 8;

/** Of each node, with its whole title, as the browser wraps that. */
function heightsOf(plan: PlanNode[]): number[] {
  const ruler = Object.assign(document.createElement("div"), { className: "node ruler" });
  ruler.style.width = `${NODE_WIDTH}px`;
  const titles = plan.map((node) => Object.assign(document.createElement("strong"), { textContent: titleOf(node) }));
  ruler.append(...titles);
  document.body.append(ruler);
  const heights = titles.map((title) => title.offsetHeight + HEIGHT_BESIDES_TITLE);
  ruler.remove();
  return heights;
}

/** The longest way to each node. A plan has no cycles. */
function rowsOf(plan: PlanNode[]): Map<string, number> {
  const rows = new Map(plan.map((node) => [node.step_id, 0]));
  for (let moved = true; moved; ) {
    moved = false;
    for (const node of plan) {
      const below = (rows.get(node.step_id) ?? 0) + 1;
      for (const { step_id } of node.next) {
        if ((rows.get(step_id) ?? below) >= below) continue;
        rows.set(step_id, below);
        moved = true;
      }
    }
  }
  return rows;
}

export function layOut(plan: PlanNode[]): Layout {
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>();
  graph.setGraph({ nodesep: 28, ranksep: 36, marginx: 24, marginy: 24 });
  const rows = rowsOf(plan);
  const heights = heightsOf(plan);
  for (const [index, node] of plan.entries())
    graph.setNode(node.step_id, { width: NODE_WIDTH, height: heights[index] ?? 0 });

  const links = plan.flatMap(({ step_id: from, next }) =>
    [...Map.groupBy(next, (route) => route.step_id)]
      .filter(([to]) => rows.has(to))
      .map(([to, routes]) => {
        const names = routes.map((route) => route.route_name || route.route_id || "").join(", ");
        const label = names.length > 32 ? `${names.slice(0, 31)}…` : names;
        const end = (rows.get(to) ?? 0) - (rows.get(from) ?? 0) > LONGEST_EDGE ? `${from}\0${to}` : to;
        if (end !== to) graph.setNode(end, { width: 170, height: 28 });
        graph.setEdge(from, end, label ? { width: 7 * label.length, height: 16, labelpos: "c" } : {});
        return { from, to, routes, label, end };
      }),
  );
  layout(graph);

  const boxOf = (id: string) => ({ x: 0, y: 0, ...graph.node(id) });
  return {
    width: graph.graph().width ?? 0,
    height: graph.graph().height ?? 0,
    boxes: new Map(plan.map(({ step_id }) => [step_id, boxOf(step_id)])),
    edges: links.map(({ end, ...link }) => {
      const { points = [], x = 0, y = 0 } = graph.edge(link.from, end);
      return { ...link, points, labelAt: { x, y }, stub: end === link.to ? undefined : boxOf(end) };
    }),
  };
}

/** A smooth path from the first point to the last. */
export function curveThrough(points: Point[]): string {
  return points
    .map(({ x, y }, index) => {
      const next = points[index + 1];
      if (index === 0 || !next) return `${index ? "L" : "M"}${x} ${y}`;
      return `Q${x} ${y} ${(x + next.x) / 2} ${(y + next.y) / 2}`;
    })
    .join("");
}
