"""Runs the agent examples against llama.cpp and a real model. It checks the protocol, not the model's judgement."""

import argparse
import contextlib
import http.client
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support import ROOT, slotrun, wait_until
from support.cluster import free_ports, http_status
from support.relays import only_run

# What each example's agent must have logged.
EXAMPLES = {
    "sentiment": ["[tokens] "],
    "support-triage": ["[tokens] ", "[call find_order] ", "[answer find_order] {"],
}


@contextlib.contextmanager
def llama(model: Path, flags: list[str], log: Path) -> Iterator[int]:
    (port,) = free_ports(1)
    command = ["llama-server", "-m", str(model), "--jinja", "--temp", "0", "-c", "4096", "-np", "1", *flags]
    with log.open("wb") as out:
        server = subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port)], stdout=out, stderr=out)
    try:
        wait_until(lambda: server.poll() is not None or http_status(port, "GET", "/health") == 200, "the model", 300, 1)
        if server.poll() is not None:
            sys.exit(f"llama-server did not start:\n{log.read_text()[-2000:]}")
        yield port
    finally:
        server.kill()
        server.wait()


def worked_example(order: int) -> list[dict[str, object]]:
    function = {"name": "find_order", "arguments": json.dumps({"number": order})}
    return [
        {"role": "user", "content": f"The customer writes:\nOrder {order} has not arrived. Where is it?"},
        {"role": "assistant", "tool_calls": [{"id": str(order), "type": "function", "function": function}]},
    ]


@contextlib.contextmanager
def steering(port: int) -> Iterator[int]:
    """Adds worked examples of a call to the first request, and the schema to the next. Replies pass untouched."""
    plan = json.loads((ROOT / "examples/support-triage/planning/plan.json").read_text())
    (schema,) = (step["output_schema"] for step in plan["steps"] if step["type"] == "agent")
    schema["properties"]["reply"]["maxLength"] = 80
    schema["additionalProperties"] = False

    class Steer(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if request["messages"][-1]["role"] == "tool":
                del request["tools"]
                request["response_format"] = {"type": "json_schema", "json_schema": {"schema": schema}}
            elif "tools" in request:
                request["messages"][1:1] = [*worked_example(7031), *worked_example(264)]
                request |= {"tool_choice": "required", "parallel_tool_calls": False, "max_tokens": 40}
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=600)) as server:
                server.request("POST", self.path, json.dumps(request))
                reply = server.getresponse()
                self.send_response_only(reply.status)
                self.end_headers()
                while piece := reply.read1():
                    self.wfile.write(piece)

    with ThreadingHTTPServer(("127.0.0.1", 0), Steer) as front:
        threading.Thread(target=front.serve_forever, daemon=True).start()
        yield front.server_port
        front.shutdown()


def passes(name: str, port: int, work: Path) -> bool:
    folder = shutil.copytree(ROOT / "examples" / name, work / name, ignore=shutil.ignore_patterns("runs"))
    env = {"SLOTRUN_MODEL": "openai:local", "OPENAI_BASE_URL": f"http://127.0.0.1:{port}/v1"}
    done = slotrun("relay", "run", folder, state=work / "state", env=env, timeout=1500)
    logs = "".join(log.read_text() for log in sorted(only_run(folder).glob("logs/*/*.log")))
    missing = [line for line in EXAMPLES[name] if line not in logs]
    verdict = done.stderr if done.returncode else f"its log lacks {missing}" if missing else "passed"
    print(f"{logs}{done.stdout}{name}: {verdict}\n", flush=True)
    return verdict == "passed"


def main() -> int:
    parser = argparse.ArgumentParser(prog="bin/real-model", description=__doc__)
    parser.add_argument("--steer", action="store_true", help="for a ChatML model too small to choose a tool by itself")
    parser.add_argument("model", type=Path, help="a GGUF file")
    parser.add_argument("flags", nargs=argparse.REMAINDER, help="for llama-server")
    given = parser.parse_args()
    with contextlib.ExitStack() as stack:
        work = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        work.chmod(0o755)
        template = ["--chat-template-file", str(ROOT / "tests/support/chatml-tools.jinja")] if given.steer else []
        port = stack.enter_context(llama(given.model, template + given.flags, work / "llama.log"))
        if given.steer:
            port = stack.enter_context(steering(port))
        results = [passes(name, port, work) for name in EXAMPLES]
    return 0 if all(results) else 1


if __name__ == "__main__":
    os.umask(0o022)
    sys.exit(main())
