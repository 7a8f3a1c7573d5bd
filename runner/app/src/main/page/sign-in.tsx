import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { credential, setCredential } from "./api";
import { Form, Notice } from "./controls";

export function SignIn({ refusal, onDone }: { refusal: string; onDone: () => void }): JSX.Element {
  const field = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => field.current?.focus(), []);
  function send(fields: FormData) {
    setCredential(String(fields.get("token")));
    onDone();
  }
  return (
    <Form class="sign-in card" onSend={send}>
      <h1>Sign in</h1>
      <p class="muted">
        A user's key opens that user's runs. The operator uses <code>WORKSPACE_API_TOKEN</code>, or the file{" "}
        <code>token</code> in the state folder.
      </p>
      <label>
        API token or key <input ref={field} name="token" type="password" autocomplete="current-password" required />
      </label>
      <Notice of={credential() && `The service did not accept that: ${refusal}`} />
      <div class="actions">
        <button type="submit" class="primary">
          Sign in
        </button>
      </div>
    </Form>
  );
}
