// Stop, Resume and Run again. Each has its own place, so a click that comes late cannot hit another.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { loadSite, pathOf, post } from "./api";
import { Button, Dialog, Notice, useAction } from "./controls";
import { folderOf } from "./folders";
import { AgainDialog } from "./start";
import type { Run } from "./wire";

export function RunControls({
  relayId,
  run,
  refresh,
}: {
  relayId: string;
  run: Run;
  refresh: () => Promise<void>;
}): JSX.Element {
  const { busy, error, perform } = useAction(run.status);
  const [asking, setAsking] = useState<{ about: "resume" | "again"; active: string }>();
  const close = () => setAsking(undefined);
  const send = (verb: string) => post(pathOf(relayId, "runs", run.run_id, verb)).then(refresh);
  // Asked at the click, since a fix may have been published a moment ago.
  const activeVersion = async () => folderOf(await loadSite(), relayId)?.active_version ?? "the active release";

  async function resume() {
    const active = await activeVersion();
    if (active === run.version) await send("resume");
    else setAsking({ about: "resume", active });
  }

  return (
    <div class="controls">
      <Button off={busy || run.terminal} onPress={() => perform(() => send("stop"))}>
        Stop
      </Button>
      <Button off={busy || !run.terminal || run.status === "completed"} onPress={() => perform(resume)}>
        Resume
      </Button>
      <Button
        off={busy}
        onPress={() => perform(async () => setAsking({ about: "again", active: await activeVersion() }))}
      >
        Run again
      </Button>
      <Notice of={error} />
      {asking?.about === "again" && <AgainDialog relayId={relayId} run={run} active={asking.active} onClose={close} />}
      {asking?.about === "resume" && (
        <Dialog title={`Resume on ${run.version}?`} onClose={close}>
          <p>
            A run keeps its release, so this one would resume on {run.version}, without what has changed since. A new
            run on {asking.active} starts from the first node.
          </p>
          <div class="actions">
            <Button onPress={close}>Cancel</Button>
            <Button
              onPress={() => {
                close();
                perform(() => send("resume"));
              }}
            >
              Resume on {run.version}
            </Button>
            <Button kind="primary" onPress={() => setAsking({ ...asking, about: "again" })}>
              Run again on {asking.active}
            </Button>
          </div>
        </Dialog>
      )}
    </div>
  );
}
