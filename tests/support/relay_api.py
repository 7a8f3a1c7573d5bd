"""A client of the runs API, and Relays that a test can hold still."""

import json
import secrets
import subprocess
from contextlib import closing
from urllib.parse import quote

from . import wait_until
from .relays import write_relay

# The release is read-only and a run is closed to the test's writes, but a script sees its own output folder change.
HOLD = """
print("holding")
while not os.path.exists(os.environ["STEP_OUTPUT_DIR"] + "/go"):
    time.sleep(0.02)
"""


class RelayApi:
    """One Relay of a server, as one user."""

    def __init__(self, server, relay_id, user="user-a"):
        self.server, self.id, self.user = server, relay_id, user
        self.folder = server.docs / "Workflow" / relay_id
        self.path = "/api/relays/" + quote(relay_id)

    def as_user(self, user):
        return RelayApi(self.server, self.id, user)

    def write(self, *nodes, **options):
        write_relay(self.folder, *nodes, **options)
        if self.server.uid is not None:
            subprocess.run(["chown", "-hR", f"{self.server.uid}:{self.server.uid}", self.folder.parent], check=True)
        return self

    def call(self, method, path, body=None, **options):
        return self.server.call(method, self.path + path, body, user=self.user, **options)

    def ok(self, method, path, body=None, **options):
        reply = self.call(method, path, body, **options)
        assert reply.status < 300, reply.raw
        return reply.json

    def publish(self):
        return self.ok("POST", "/releases")

    def trigger(self, value=None, *, key=None, query="", via=None, **fields):
        body = {"function": "run", "input": value or {}, "idempotency_key": key or secrets.token_hex(8), **fields}
        return self.call("POST", "/runs" + query, body, via=via)

    def start(self, value=None, **options):
        reply = self.trigger(value, **options)
        assert reply.status == 202, reply.raw
        return reply.json["run_id"]

    def get(self, run):
        return self.ok("GET", f"/runs/{run}")

    def end(self, run):
        ended = self.ok("GET", f"/runs/{run}?wait=150")
        assert ended["terminal"], ended
        return ended

    def waiting(self, value=None, **options):
        """Starts a run, and returns its id once it waits for an answer."""
        reply = self.trigger(value, query="?wait=150", **options)
        assert reply.status == 202 and reply.json["status"] == "waiting_for_input", reply.raw
        return reply.json["run_id"]

    def answer(self, run, step, value, query=""):
        return self.call("POST", f"/runs/{run}/steps/{step}/answer{query}", {"value": value})

    def listed(self, query="", **options):
        return [run["run_id"] for run in self.ok("GET", "/runs" + query, **options)["runs"]]

    def result(self, value=None, **options):
        reply = self.trigger(value, query="?wait=150", **options)
        assert reply.status == 202 and reply.json["status"] == "completed", reply.raw
        return reply.json["result"]

    def attempts(self, run):
        return [(a["step_id"], a["status"]) for a in self.ok("GET", f"/runs/{run}/trace")["attempts"]]

    def await_hold(self, run, step, attempt=1):
        log = f"/runs/{run}/steps/{step}/logs/{attempt}"
        wait_until(lambda: b"holding" in self.call("GET", log).raw, f"{step} to hold")

    def let_go(self, run, step, attempt=1):
        self.await_hold(run, step, attempt)
        runs = self.server.worker.work / "runs" if hasattr(self.server, "worker") else self.server.docs / ".relay_runs"
        (runs / run / "execution" / step / "go").touch()

    def events(self, run):
        with closing(self.server.connect()) as connection:
            headers = {"X-Workspace-Token": self.server.token, "X-User-ID": self.user}
            connection.request("GET", f"{self.path}/runs/{run}/events", headers=headers)
            reply = connection.getresponse()
            assert (reply.status, reply.headers["Content-Type"]) == (200, "text/event-stream")
            for line in reply:
                if line.startswith(b"event: "):
                    yield line[7:].strip().decode(), json.loads(reply.readline().removeprefix(b"data: "))


def new_relay(server, *nodes, publish=True, **options):
    relay = RelayApi(server, "r-" + secrets.token_hex(4)).write(*nodes, **options)
    if publish:
        relay.publish()
    return relay
