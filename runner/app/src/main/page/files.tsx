// The files that finished steps left.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { call, get, pathOf, queryOf } from "./api";
import { Button, Notice, Pager, useAction } from "./controls";
import { count } from "./format";
import { type Shown, titleOf } from "./nodes";
import { ONCE, usePoll } from "./poll";
import type { FilePage } from "./wire";

const A_PAGE = 20;

/** A plain link could not send the token, which must stay out of addresses. */
async function download(path: string, name: string): Promise<void> {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await call(path)).blob());
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function FileRow({ folder, path, size }: { folder: string; path: string; size: number }): JSX.Element {
  const { busy, error, perform } = useAction(path);
  const names = path.split("/");
  return (
    <li>
      <Button
        kind="link"
        off={busy}
        onPress={() => perform(() => download(folder + pathOf(...names), names.at(-1) ?? path))}
      >
        {path}
      </Button>
      <span class="muted">{busy ? "Downloading…" : count(size, "byte")}</span>
      <Notice of={error} />
    </li>
  );
}

export function StepFiles({ stepPath }: { stepPath: string }): JSX.Element {
  const [cursors, setCursors] = useState<string[]>([]);
  const folder = `${stepPath}/files`;
  const path = folder + queryOf({ limit: A_PAGE, cursor: cursors.at(-1) });
  const { data, error } = usePoll(path, () => get<FilePage>(path), ONCE);
  const next = data?.next_cursor;
  return (
    <>
      <Notice of={error} />
      {(next || cursors.length > 0) && (
        <Pager
          back={["Earlier files", cursors.length > 0 && (() => setCursors(cursors.slice(0, -1)))]}
          on={["Later files", !!next && (() => setCursors([...cursors, next]))]}
        />
      )}
      {data?.files.length === 0 && <p class="muted">No files are kept.</p>}
      <ul class="files">
        {data?.files.map((file) => (
          <FileRow key={file.path} folder={folder} {...file} />
        ))}
      </ul>
    </>
  );
}

export function RunFiles({ shown: { path, nodes, linkTo } }: { shown: Shown }): JSX.Element {
  const [first, setFirst] = useState(0);
  const finished = [...nodes.values()].filter(({ status, node }) => status === "completed" && node.kind !== "branch");
  return (
    <section class="panel" aria-label="Files">
      {finished.length === 0 && <p class="empty">No node has finished, and only a finished one has files.</p>}
      {finished.length > A_PAGE && (
        <Pager
          back={["Earlier nodes", first > 0 && (() => setFirst(first - A_PAGE))]}
          on={["Later nodes", first + A_PAGE < finished.length && (() => setFirst(first + A_PAGE))]}
        />
      )}
      {finished.slice(first, first + A_PAGE).map(({ node }) => (
        <div key={node.step_id}>
          <h4>
            <a href={linkTo(node.step_id)}>{titleOf(node)}</a>
          </h4>
          <StepFiles stepPath={path + pathOf("steps", node.step_id)} />
        </div>
      ))}
    </section>
  );
}
