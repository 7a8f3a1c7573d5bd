"""Users who each go to one documented limit, again and again. Each act checks the answer that it gets."""

import gzip
import io
import json
import secrets
import shutil
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

from support import HELPER_IMPORT
from support.relay_api import new_relay
from support.relays import script

MIB = 1 << 20
FILES = 49_000
FLOOD = "import sys; sys.stdout.write('o' * 9_000_000); sys.stderr.write('e' * 9_000_000)\n"
LARGE = f"set_output('x' * {60 * MIB})"
ROWS = "set_output([{'id': n, 'note': 'x' * 40} for n in range(980_000)])"
HOLD_SECONDS = 20
SEND_INPUT = "/process.Process/SendInput"


class Heavy:
    """Each act is a user of its own, named after it, so that no user's share of memory holds back another act."""

    def __init__(self, service, honest):
        self.service, self.honest = service, honest
        self.acts = [
            self.read_large_values,
            self.return_large_results,
            self.check_a_large_value,
            self.miss_a_schema,
            self.leave_replies_unread,
            self.send_large_triggers,
            self.send_large_commands,
            self.read_many_files,
            self.upload_many_files,
            self.queue_inputs,
            self.poll,
            self.flood_logs,
            self.send_e2b_bodies,
        ]
        self.rows = new_relay(service, script("out", ROWS, output_schema={"items": {"required": ["id"]}}))
        wrong = {"items": {"type": "string"}, "uniqueItems": True}
        self.wrong = new_relay(service, script("out", f"set_output([0] * {5 * MIB})", output_schema=wrong))
        self.measure = new_relay(service, script("out", "set_output(len(get_input()['text']))"))
        self.sleep = new_relay(service, script("out", "time.sleep(3600)"))
        self.shout = new_relay(service, script("out", FLOOD + "set_output(1)"))
        values = [script(f"n{n}", f"set_output('x' * {50 * MIB})") for n in range(8)]
        self.values = new_relay(service, *values).as_user("read_large_values")
        self.values_run = self.values.start()
        assert self.await_end(self.values, self.values_run)["status"] == "completed"
        self.archive = archive_of(FILES)
        assert service.call("PUT", "/api/artifacts/many", self.archive, user="reader-0").status == 201
        stores = service.state / "artifacts/parts"
        for number in range(1, 4):
            shutil.copytree(stores / "reader-0", stores / f"reader-{number}")
        self.sandbox = service.client().Sandbox.create(timeout=3600)
        self.cat = self.sandbox.commands.run("cat >/dev/null", background=True, stdin=True, timeout=0).pid

    def read_large_values(self, user):
        with ExitStack() as stack:
            reply = self.ask(stack, user, "GET", f"{self.values.path}/runs/{self.values_run}").getresponse()
            assert reply.status == 200
            size = sum(map(len, iter(lambda: reply.read(MIB), b"")))
        assert 0 < size - 9 * 50 * MIB < 2000, size

    def return_large_results(self, user):
        reply = self.insist(lambda: self.service.step(LARGE, user=user))
        assert len(reply.output) == 60 * MIB

    def check_a_large_value(self, user):
        relay = self.rows.as_user(user)
        ended = self.await_end(relay, self.start(relay))
        assert ended["status"] == "completed", ended

    def miss_a_schema(self, user):
        relay = self.wrong.as_user(user)
        ended = self.await_end(relay, self.start(relay))
        assert "and many more" in ended["error"], ended

    def leave_replies_unread(self, user):
        folder = self.service.workspace({"main.py": HELPER_IMPORT + FLOOD + LARGE})
        with ExitStack() as stack:
            path = f"{self.values.path}/runs/{self.values_run}"
            polls = [self.ask(stack, self.values.user, "GET", path) for _ in range(15)]
            steps = [self.ask(stack, user, "POST", "/api/execute", self.service.request(folder)) for _ in range(3)]
            assert all(stack.enter_context(poll.getresponse()).status == 200 for poll in polls)
            assert stack.enter_context(steps[0].getresponse()).status == 200
            time.sleep(HOLD_SECONDS)

    def send_large_triggers(self, user):
        relay = self.measure.as_user(user)
        numbers = b'{"function":"run","idempotency_key":"k","input":{"n":[' + b"1e999," * 500_000 + b"1]}}"
        assert self.insist(lambda: relay.call("POST", "/runs", numbers)).status == 413
        run = self.start(relay, {"text": "x" * (31 * MIB)})
        self.await_end(relay, run)
        assert relay.get(run)["result"] == 31 * MIB

    def send_large_commands(self, user):
        body = b'{"command":" ","unknown":[' + b"{}," * 1_390_000 + b"{}]}"
        for reply in self.at_once(2, lambda _: self.service.call("POST", "/api/execute", body, user=user)):
            assert reply.json["message"] == "Command is required", reply.raw

    def read_many_files(self, _):
        def read(number):
            path = "/api/artifacts/many" + ("" if number else "/archive")
            return self.service.call("GET", path, user=f"reader-{number % 4}")

        archive, *documents = self.at_once(13, read)
        assert archive.status == 200 and len(archive.raw) > FILES * 1024, archive.raw[:500]
        assert [len(reply.json["file_artifact_refs"]) for reply in documents] == [FILES] * 12

    def upload_many_files(self, user):
        path = f"/api/artifacts/{secrets.token_hex(4)}"
        reply = self.insist(lambda: self.service.call("PUT", path, self.archive, user=user))
        assert reply.status == 201, reply.raw

    def queue_inputs(self, user):
        relay = self.sleep.as_user(user)
        runs = [self.start(relay, {"text": "x" * MIB}) for _ in range(64)]
        time.sleep(HOLD_SECONDS)
        for run in reversed(runs):
            relay.ok("POST", f"/runs/{run}/stop")
        assert {self.await_end(relay, run)["status"] for run in runs} == {"stopped"}

    def poll(self, user):
        relay = self.sleep.as_user(user)
        run = self.start(relay)
        with ExitStack() as stack:
            polls = [self.ask(stack, user, "GET", f"{relay.path}/runs/{run}?wait=600") for _ in range(1000)]
            time.sleep(HOLD_SECONDS)
            relay.ok("POST", f"/runs/{run}/stop")
            statuses = [stack.enter_context(poll.getresponse()).status for poll in polls]
        assert set(statuses) <= {200, 429} and statuses.count(200) > 500, statuses

    def flood_logs(self, user):
        for reply in self.at_once(3, lambda _: self.service.step(FLOOD, user=user)):
            assert (reply.data["stdout_total_bytes"], reply.data["stderr_total_bytes"]) == (9_000_000, 9_000_000)
        relay = self.shout.as_user(user)
        run = self.start(relay)
        assert self.await_end(relay, run)["status"] == "completed"
        assert self.insist(lambda: relay.call("GET", f"/runs/{run}/steps/out/logs/1")).status == 200

    def send_e2b_bodies(self, _):
        body = json.dumps({"process": {"pid": self.cat}, "input": {"stdin": "A" * (31 * MIB)}}).encode()
        for reply in self.at_once(2, lambda _: self.service.envd(self.sandbox, "POST", SEND_INPUT, body)):
            assert reply.status == 200, reply.raw

    def insist(self, request):
        """429 is the documented answer to a large request while memory is in use. It must get through in the end."""
        deadline = time.monotonic() + 600
        while time.monotonic() < deadline:
            # A refusal may come, and the connection close, before the whole body is sent.
            with suppress(BrokenPipeError, ConnectionResetError):
                if (reply := request()).status != 429:
                    return reply
                assert b"memory" in reply.raw, reply.raw
            self.honest.count("large requests that were sent again")
            time.sleep(1)
        raise AssertionError("a request within the limits was refused for ten minutes")

    def at_once(self, count, request):
        with ThreadPoolExecutor(count) as pool:
            return list(pool.map(lambda number: self.insist(lambda: request(number)), range(count)))

    def start(self, relay, value=None):
        reply = self.insist(lambda: relay.trigger(value))
        assert reply.status == 202, reply.raw
        return reply.json["run_id"]

    def await_end(self, relay, run):
        """By its trace, which holds no value."""
        deadline = time.monotonic() + 600
        while not (trace := self.insist(lambda: relay.call("GET", f"/runs/{run}/trace")).json)["terminal"]:
            assert time.monotonic() < deadline, trace
            time.sleep(0.5)
        return trace

    def ask(self, stack, user, method, path, body=None):
        """Sends a request, and reads nothing."""
        connection = stack.enter_context(closing(self.service.connect(600)))
        headers = {"X-Workspace-Token": self.service.token, "X-User-ID": user}
        connection.request(method, path, body and json.dumps(body), headers)
        return connection


def archive_of(count):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.USTAR_FORMAT) as tar:
        for number in range(count):
            info = tarfile.TarInfo(f"folder-{number // 1000}/file-{number}.txt")
            info.size = 1
            tar.addfile(info, io.BytesIO(b"x"))
    return gzip.compress(packed.getvalue(), 1)
