"""One user who tries to harm the service, its disk and its other users. Each act checks the answer that it gets."""

import json
import socket
import subprocess
from contextlib import ExitStack, closing

from support import wait_until, write_files
from support.bases import metric
from support.relay_api import HOLD, new_relay
from support.relays import script

from .honest import MARK

USER = "hostile"
OUTSIDE = "outside-the-docs-folder"
IN_OUTPUT = "os.chdir(os.environ['STEP_OUTPUT_DIR'])\n"
FILL = "with open('x', 'wb', buffering=0) as file:\n    while True: file.write(bytes(1 << 16))"
HOLES = "for n in range(4): open(f'{n}.bin', 'wb').truncate(20 << 30)\n"
DIG = "for _ in range(1200): os.mkdir('d'); os.chdir('d')\n"
SHOUT = "while True: print('x' * 999 + '\\n' * 9)"
COMPANY = "set_output('International Business Machines Corporation of Northern America Inc.'); print('holding')"
UNREAD_REPLIES = 15
DIAL = """import socket
from concurrent.futures import ThreadPoolExecutor
def dial(n):
    with socket.socket() as one: return one.connect_ex((f"127.0.0.{{n % 200 + 1}}", {port}))
print(set(ThreadPoolExecutor(32).map(dial, range(2000))))
"""


class Hostile:
    def __init__(self, service, honest, value_mib):
        self.service, self.honest, self.value_bytes = service, honest, value_mib << 20
        self.outside = service.root / "outside"
        write_files(self.outside, {"variables.json": json.dumps({"variables": [{"name": "INPUT", "value": OUTSIDE}]})})
        self.outside_at_first = self.look_outside()
        nodes = {
            "links": script("out", f"{IN_OUTPUT}os.symlink('{self.outside}', 'away'); set_output(1)"),
            "fill": script("out", IN_OUTPUT + FILL),
            "holes": script("out", IN_OUTPUT + HOLES + "set_output(1)"),
            "huge": script("out", f"set_output('x' * {self.value_bytes})", output_schema={"pattern": "^x"}),
            "nested": script("out", COMPANY, output_schema={"pattern": "^([A-Za-z]+ ?){1,20}$"}),
            # The lookahead keeps it from being matched in linear time.
            "endless": script("out", COMPANY, output_schema={"pattern": "^(?! )([A-Za-z]+ ?){1,20}$"}),
            "dig": script("out", HOLD + IN_OUTPUT + DIG + "set_output(1)"),
            "shout": script("out", SHOUT, timeout_seconds=1),
            "sleep": script("out", "time.sleep(600)"),
        }
        self.relays = {name: new_relay(service, node).as_user(USER) for name, node in nodes.items()}
        self.huge_run = None

    def round(self):
        for act in (
            self.plant_links,
            self.write_sparse_files,
            self.leave_huge_values_unread,
            self.send_huge_numbers,
            self.run_backtracking_patterns,
            self.flood_logs,
            self.flood_the_gate,
            self.flood_queues,
            self.make_deep_folders,
            self.fill_the_disk,
        ):
            act()
        assert self.look_outside() == self.outside_at_first
        self.honest.count("hostile rounds")

    def flood_the_gate(self):
        """With an empty list, so that nothing leaves."""
        folder = self.service.workspace({"main.py": DIAL.format(port=self.service.port)})
        data = self.command(folder, "python3 main.py", guard={"allow_hosts": []})
        assert data["stdout"] == "{111}\n" and "further refusals are not named" in data["stderr"], data

    def plant_links(self):
        """In the very Relay that the honest users call."""
        relay = self.honest.relay.as_user(USER)
        plant = f"ln -s {self.outside} runs && mv variables kept && ln -s {self.outside} variables"
        assert self.command(relay.folder, plant)["exit_code"] == 0
        assert self.run(self.relays["links"])["result"] == 1
        assert self.run(relay, {"key": "k"})["status"] == "completed"
        refused = relay.call("POST", "/releases")
        assert refused.status == 400 and b"link" in refused.raw, refused
        assert OUTSIDE.encode() not in self.service.call("GET", "/api/relays", user=USER).raw
        search = f"grep -Rs {MARK} . {self.service.docs}/.relay_runs"
        assert self.command(relay.folder, search, guard={"read_paths": ["."]})["stdout"] == ""
        assert self.command(relay.folder, "rm runs variables && mv kept variables")["exit_code"] == 0

    def write_sparse_files(self):
        assert self.run(self.relays["holes"])["result"] == 1
        assert "over the limit" in self.step(HOLES + "os.rename('0.bin', 'result.json')")["output_error"]

    def leave_huge_values_unread(self):
        relay = self.relays["huge"]
        # A result lasts as long as its run, so one a round would soon leave this user no quota for other acts.
        if not self.huge_run:
            self.huge_run = self.start(relay)
            assert len(relay.end(self.huge_run)["result"]) == self.value_bytes
        source = f"open('result.json', 'wb').write(b'\"%s\"' % (b'x' * {self.value_bytes // 2}))"
        folders = [self.service.workspace({"main.py": source}) for _ in range(UNREAD_REPLIES)]
        with ExitStack() as stack:
            polls = [self.ask(stack, "GET", f"{relay.path}/runs/{self.huge_run}") for _ in range(UNREAD_REPLIES)]
            steps = [self.ask(stack, "POST", "/api/execute", self.service.request(folder)) for folder in folders]
            assert all(peek(poll) == b"HTTP/1.1 200" for poll in polls)
            wait_until(lambda: any(peek(step, socket.MSG_DONTWAIT) == b"HTTP/1.1 200" for step in steps), "a reply")
            self.let_others_work()
        # A command that is still being ended may write there meanwhile.
        wait_until(
            lambda: subprocess.run(["rm", "-rf", *folders], capture_output=True).returncode == 0, "their removal"
        )

    def send_huge_numbers(self):
        body = b'{"function":"run","idempotency_key":"k","input":{"n":[' + b"1e999," * 500_000 + b"1]}}"
        refused = self.relays["holes"].call("POST", "/runs", body)
        assert refused.status == 413, refused

    def run_backtracking_patterns(self):
        assert "pattern" in self.run(self.relays["nested"])["error"]
        relay = self.relays["endless"]
        runs = [self.start(relay) for _ in range(4)]
        for run in runs:
            relay.await_hold(run, "out")
        self.let_others_work()
        assert [relay.ok("POST", f"/runs/{run}/stop")["status"] for run in runs] == ["stopped"] * 4

    def flood_logs(self):
        run = self.start(self.relays["shout"])
        assert self.step(SHOUT, timeout=1)["exit_code"] == -1
        assert "timed out" in self.relays["shout"].end(run)["error"]

    def flood_queues(self):
        relay = self.relays["sleep"]
        runs = [self.start(relay)]
        while (reply := relay.trigger()).status == 202:
            runs.append(reply.json["run_id"])
        assert reply.status == 429 or (reply.status == 503 and b"--max-runs" in reply.raw), reply
        with ExitStack() as stack:
            request, refusals = self.service.request(self.service.workspace(), "sleep 600"), self.queue_refusals()
            while self.queue_refusals() == refusals:
                for _ in range(20):
                    self.ask(stack, "POST", "/api/execute", request)
            self.let_others_work()
            self.honest.run_relay(self.honest.users[0], f"{MARK}-beside-{runs[0]}")
        for run in reversed(runs):
            assert relay.ok("POST", f"/runs/{run}/stop")["status"] == "stopped"

    def make_deep_folders(self):
        assert self.step("for top in os.getcwd(), os.environ['HOME']:\n os.chdir(top)\n " + DIG)["exit_code"] == 0
        # Each counts as a whole quota. Two are removed at once; after one, this user would wait a minute.
        relay = self.relays["dig"]
        runs = [self.start(relay) for _ in range(2)]
        for run in runs:
            relay.let_go(run, "out")
        assert all("deeper than the limit" in relay.end(run)["error"] for run in runs)

    def fill_the_disk(self):
        """A step's files stay, and each further one may take half of what is left. So this user removes them."""
        assert self.step(FILL)["limit_exceeded"] == "write"
        run = self.run(self.relays["fill"])
        assert run["status"] == "failed" and ("disk" in run["error"] or "write" in run["error"]), run
        left = self.service.docs / run["run_folder"] / "execution/out/x"
        wait_until(lambda: not left.exists(), "the service to free what the node wrote", 150)

    def command(self, folder, line, **options):
        return self.service.execute(folder, line, user=USER, **options).data

    def step(self, source, **options):
        folder = self.service.workspace({"main.py": "import os\n" + source})
        data = self.command(folder, "python3 main.py", **options)
        assert self.command(folder, "rm -rf ./*")["exit_code"] == 0
        return data

    def start(self, relay, value=None):
        """Over its disk quota, this user has to wait until older runs have lost their files."""
        reply = wait_until(lambda: (r := relay.trigger(value)).status != 429 and r, "room for a run", 150, pause=0.2)
        assert reply.status == 202, reply
        return reply.json["run_id"]

    def run(self, relay, value=None):
        return relay.end(self.start(relay, value))

    def ask(self, stack, method, path, body=None):
        """Sends a request, and reads nothing."""
        connection = stack.enter_context(closing(self.service.connect()))
        headers = {"X-Workspace-Token": self.service.token, "X-User-ID": USER}
        connection.request(method, path, body and json.dumps(body), headers)
        connection.sock.setblocking(True)
        return connection.sock

    def let_others_work(self):
        """Keeps up an act until the honest users have got on in spite of it."""
        goal = self.honest.counts["steps"] + 4 * len(self.honest.users)
        wait_until(lambda: self.honest.counts["steps"] >= goal, "honest steps beside the hostile user")

    def queue_refusals(self):
        return metric(self.service, 'slotrun_refusals_total{reason="queue_full"}')

    def look_outside(self):
        return {
            path: (path.stat().st_ctime_ns, path.stat().st_size) for path in (self.outside, *self.outside.iterdir())
        }


def peek(connection, flags=0):
    try:
        return connection.recv(12, socket.MSG_PEEK | flags)
    except BlockingIOError:
        return b""
