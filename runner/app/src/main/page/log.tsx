// One attempt's log, followed as it grows.
import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { call } from "./api";
import { Notice } from "./controls";
import { ONCE, usePoll } from "./poll";

const CHARACTERS_KEPT = 400_000;
const BYTES_A_REPLY = 1 << 20;
// biome-ignore lint/suspicious/noControlCharactersInRegex: it matches a terminal's colours
const COLOURS = /\x1b\[[0-9;]*m/g;

/** As a terminal shows it: of a line that was written over, such as a progress bar, only the last state. */
function redrawn(text: string): string {
  const last = (line: string) => line.slice(line.lastIndexOf("\r", line.length - 2) + 1);
  const plain = text.replace(COLOURS, "").replace(/\r+/g, "\r").split("\n").map(last).join("\n");
  return plain.length > CHARACTERS_KEPT
    ? `[earlier lines are in the run's folder]\n${plain.slice(-CHARACTERS_KEPT / 2)}`
    : plain;
}

export function Log({ path, ended }: { path: string; ended: boolean }): JSX.Element {
  const read = useRef({ offset: 0, text: "", decoder: new TextDecoder() }).current;
  async function readOn() {
    const bytes = await (await call(`${path}?offset=${read.offset}`)).arrayBuffer();
    read.offset += bytes.byteLength;
    if (bytes.byteLength) read.text = redrawn(read.text + read.decoder.decode(bytes, { stream: true }));
    const isBehind = ended ? bytes.byteLength > 0 : bytes.byteLength === BYTES_A_REPLY;
    return { text: read.text, pause: isBehind ? 0 : ended ? ONCE : 400 };
  }
  const { data, error } = usePoll(path, readOn, ({ pause }) => pause);

  const block = useRef<HTMLPreElement>(null);
  const before = block.current;
  const following = !before || before.scrollHeight - before.scrollTop - before.clientHeight < 30;
  useLayoutEffect(() => {
    if (following) block.current?.scrollTo(0, block.current.scrollHeight);
  });
  return (
    <>
      <h3>Log</h3>
      <Notice of={error} />
      <section aria-label="Log">
        <pre ref={block} class="log">
          {data && (data.text || <span class="muted">Nothing was logged.</span>)}
        </pre>
      </section>
    </>
  );
}
