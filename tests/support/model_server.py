"""A model provider on loopback that speaks both protocols and gives the answers that a test has lined up."""

import contextlib
import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-test-0123456789"
PATHS = {"/v1/chat/completions": "openai", "/v1/messages": "anthropic"}


@dataclass
class Say:
    """A streamed reply, of 100 tokens in (30 cached) and 7 out. `calls` holds (tool, arguments) pairs."""

    text: str | None = None
    calls: list = field(default_factory=list)
    cut_off: bool = False

    def openai(self):
        stop = "length" if self.cut_off else "tool_calls" if self.calls else "stop"
        deltas = [{"role": "assistant"}, *({"content": half} for half in _halves(self.text or ""))]
        for n, (name, arguments) in enumerate(self.calls):
            pieces = [{"id": f"call_{n}", "type": "function", "function": {"name": name}}]
            pieces += [{"function": {"arguments": half}} for half in _halves(json.dumps(arguments))]
            deltas += [{"tool_calls": [piece | {"index": n}]} for piece in pieces]
        usage = {"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 30}}
        return [
            *({"choices": [{"index": 0, "delta": delta}]} for delta in deltas),
            {"choices": [{"index": 0, "delta": {}, "finish_reason": stop}]},
            {"choices": [], "usage": usage},
        ]

    def anthropic(self):
        blocks = [({"type": "text", "text": ""}, "text_delta", "text", self.text)] if self.text else []
        for n, (name, arguments) in enumerate(self.calls):
            block = {"type": "tool_use", "id": f"call_{n}", "name": name, "input": {}}
            blocks.append((block, "input_json_delta", "partial_json", json.dumps(arguments)))
        usage = {"input_tokens": 70, "cache_read_input_tokens": 30, "output_tokens": 1}
        events = [{"type": "message_start", "message": {"role": "assistant", "content": [], "usage": usage}}]
        for index, (block, kind, key, text) in enumerate(blocks):
            events.append({"type": "content_block_start", "index": index, "content_block": block})
            for half in _halves(text):
                events.append({"type": "content_block_delta", "index": index, "delta": {"type": kind, key: half}})
            events.append({"type": "content_block_stop", "index": index})
        stop = "max_tokens" if self.cut_off else "tool_use" if self.calls else "end_turn"
        end = {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 7}}
        return [*events, end, {"type": "message_stop"}]


@dataclass
class Refuse:
    status: int
    message: str = "not now"
    headers: dict = field(default_factory=dict)
    code: str | None = None


class Hang:
    """Never answers."""


@dataclass
class Request:
    provider: str
    headers: dict
    body: dict
    time: float

    @property
    def system(self):
        if self.provider == "anthropic":
            return _text(self.body.get("system", ""))
        return "".join(message["content"] for message in self.body["messages"] if message["role"] == "system")

    @property
    def turns(self):
        """(role, text) for each message after the system prompt, with the role "tool" for a tool's answer."""
        turns = []
        for message in self.body["messages"]:
            content = message.get("content") or ""
            results = [b for b in content if b["type"] == "tool_result"] if isinstance(content, list) else []
            turns += [("tool", _text(b["content"])) for b in results] or [(message["role"], _text(content))]
        return [turn for turn in turns if turn[0] != "system"]


def _halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]] if text else []


def _text(content):
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content)


class ModelServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answers = []
        self.requests = []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def will(self, *answers):
        self.answers += [Say(answer) if isinstance(answer, str) else answer for answer in answers]

    def env(self, provider="openai"):
        """Points both providers here, whichever is the default."""
        url = f"http://127.0.0.1:{self.server_port}"
        return {
            "SLOTRUN_MODEL": f"{provider}:test-model",
            "OPENAI_BASE_URL": f"{url}/v1",
            "OPENAI_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": KEY,
        }

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        provider = PATHS[self.path]
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append(Request(provider, headers, body, time.monotonic()))
        answer = self.server.answers.pop(0) if self.server.answers else Refuse(400, "the test expected no request")
        if isinstance(answer, Hang):
            self.server.closing.wait()
        elif isinstance(answer, Refuse):
            self._send(answer.status, {"error": {"message": answer.message, "code": answer.code}}, answer.headers)
        elif isinstance(answer, dict):
            self._send(200, answer, {})
        else:
            assert body["stream"]
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            events = [json.dumps(event) for event in getattr(answer, provider)()]
            events += ["[DONE]"] if provider == "openai" else []
            # The client hangs up on a reply that is too long.
            with contextlib.suppress(ConnectionError):
                self.wfile.write("".join(f"data: {event}\n\n" for event in events).encode())

    def _send(self, status, value, headers):
        content = json.dumps(value).encode()
        self.send_response(status)
        for name, text in {"Content-Type": "application/json", "Content-Length": len(content), **headers}.items():
            self.send_header(name, str(text))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
