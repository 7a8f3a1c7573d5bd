// JSON stays text from the service to the screen and back: parsed and written again, a long number would lose digits.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { count } from "./format";
import type { Excerpt } from "./wire";

const TOKENS = /"[^"\\]*(?:\\.[^"\\]*)*(?:":?)?|\{\}|\[\]|[{}[\],]|[^"{}[\],]+/gs;
const MOST_COLOURED = 30_000;

/** Each piece of compact JSON, indented, with its kind. */
function* pieces(text: string): Generator<[string, string?]> {
  let depth = 0;
  const line = (deeper: number) => {
    depth += deeper;
    return `\n${"  ".repeat(Math.min(Math.max(depth, 0), 30))}`;
  };
  for (const [token] of text.matchAll(TOKENS)) {
    if (token === "{" || token === "[") yield [token + line(1)];
    else if (token === "}" || token === "]") yield [line(-1) + token];
    else if (token === ",") yield [token + line(0)];
    else if (token[0] === '"') yield token.endsWith('":') ? [`${token} `, "key"] : [token, "string"];
    else yield /^[{[]/.test(token) ? [token] : [token, "scalar"];
  }
}

export const indented = (text: string): string => Array.from(pieces(text), ([piece]) => piece).join("");

/** Returns what was typed, if it is JSON. */
export function requireJson(typed: string, what: string): string {
  try {
    JSON.parse(typed);
    return typed;
  } catch (error) {
    throw new Error(`The ${what} is not JSON (${(error as Error).message}). Text needs double quotes.`);
  }
}

export function Value({ label, value: { text, cut, bytes } }: { label: string; value: Excerpt }): JSX.Element {
  const shown = useMemo(
    () =>
      text.length > MOST_COLOURED
        ? indented(text)
        : Array.from(pieces(text), ([piece, kind]) => (kind ? <span class={kind}>{piece}</span> : piece)),
    [text],
  );
  return (
    <>
      <h3>{label}</h3>
      <section aria-label={label}>
        <pre>{shown}</pre>
      </section>
      {cut && <p class="muted">The start of {count(bytes, "byte")}.</p>}
    </>
  );
}
