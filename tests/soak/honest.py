"""The honest users, who check every value that they get."""

import http.client
import random
import threading
import time
from collections import Counter

from support import HELPER_IMPORT
from support.relay_api import new_relay
from support.relays import script

PRELUDE = HELPER_IMPORT + "import os, time\nvalue = [os.environ['VAR_ID']] * int(os.environ['VAR_SIZE'])\n"
# Each kind of step: how often it comes, its code, its exit code, and whether it has a value.
KINDS = {
    "small": (45, "set_output(value)", 0, True),
    "twice": (6, "set_output('draft'); set_output(value)", 0, True),
    "silent": (8, "pass", 0, False),
    "in_place": (6, "import json; json.dump(value, open('result.json', 'w'))", 0, True),
    "fails": (5, "set_output(value); raise SystemExit(3)", 3, True),
    "dies_writing": (5, "os.fsync = lambda _: os.kill(os.getpid(), 9); set_output(value)", 137, False),
    "chatty": (4, "print('x' * 200_000); set_output(value)", 0, True),
    "orphan": (1, "os.fork() or time.sleep(99); set_output(value)", 0, True),
    "closed": (2, "os.mkdir('/tmp/closed', 0); set_output(value)", 0, True),
    "hog": (1, "blocks = [b'm' * (8 << 20) for _ in range(9)]", 137, False),
    "slow": (2, "time.sleep(0.2); set_output(value)", 0, True),
    "imports": (20, "set_output(value)", 0, True),
}
# No plain base holds these, so each needs a base of its own. With each, a fact that needs the module to work.
MODULES = {
    "csv": "next(csv.reader(['a,\"b,c\"'])) == ['a', 'b,c']",
    "decimal": "str(decimal.Decimal('0.1') * 3) == '0.3'",
    "sqlite3": "sqlite3.connect(':memory:').execute('select 6 * 7').fetchone() == (42,)",
    "gzip": "gzip.decompress(gzip.compress(b'abc')) == b'abc'",
    "ipaddress": "ipaddress.ip_network('10.0.0.0/30').num_addresses == 4",
    "tomllib": "tomllib.loads('a = 1') == {'a': 1}",
    "difflib": "difflib.get_close_matches('aple', ['apple']) == ['apple']",
    "html": "html.unescape('&eacute;') == chr(233)",
}
SCRIPTS = {f"{kind}.py": PRELUDE + code for kind, (_, code, _, _) in KINDS.items()} | {
    f"with_{name}.py": f"import {name}\nassert {fact}\n{PRELUDE}{KINDS['imports'][1]}" for name, fact in MODULES.items()
}
RUNS_A_STEP = 0.03
MARK = "an-honest-input"


class Honest:
    """While `under_kills`, they try again what a kill took from them. At other times nothing may go wrong."""

    def __init__(self, service, users):
        self.service, self.users = service, [f"user-{number}" for number in range(users)]
        self.counts, self.lock = Counter(), threading.Lock()
        self.under_kills = False
        self.runs = []
        self.served = set()  # each user, with each module or None, that has started from a base
        self.hits = Counter()
        self.relay = new_relay(
            service,
            script("first", "import decimal; set_output([get_input()['key'], str(decimal.Decimal('0.1') * 3)])"),
            script("out", "print('done'); set_output(get_output('first'))"),
        )

    def count(self, what, more=1):
        with self.lock:
            self.counts[what] += more

    def client(self, number, seed, done):
        chance, user = random.Random(f"{seed}/{number}"), self.users[number % len(self.users)]
        folder = self.service.workspace(SCRIPTS)
        while not done.is_set():
            name = f"{number}-{chance.random()}"
            if chance.random() < RUNS_A_STEP:
                self.run_relay(user, f"{MARK}-{name}")
            self.run_step(user, folder, name, chance)

    def run_step(self, user, folder, name, chance):
        [kind] = chance.choices(list(KINDS), [spec[0] for spec in KINDS.values()])
        size = chance.choice([1] * 20 + [5000])
        # A user moves on to another module once a base has served them, so bases are made and go idle all the time.
        module = list(MODULES)[self.hits[user] // 2 % len(MODULES)]
        options = {
            "user": user,
            "env": {"VAR_ID": name, "VAR_SIZE": str(size)},
            "engine": "cold" if chance.random() < 0.05 else "auto",
            "guard": {"deny_network": chance.random() < 0.5},
            "limits": {"memory_mb": 32} if kind == "hog" else None,
        }
        command = f"python3 with_{module}.py" if kind == "imports" else f"python3 {kind}.py"
        reply = self.send(lambda: self.service.execute(folder, command, **options))
        assert reply.status == 200, reply.raw
        self.check(kind, [name] * size, reply.data)
        if kind in ("imports", "small") and reply.data["exit_code"] == 0 and reply.data["base"]["used"]:
            with self.lock:
                self.served.add((user, module if kind == "imports" else None))
                self.hits[user] += kind == "imports"
        if reply.data["base"].get("detail") == "making it ended with code 137":
            self.count("steps whose base's maker was killed")
        self.count("steps")

    def check(self, kind, value, data):
        _, _, code, has_value = KINDS[kind]
        if self.under_kills and data["exit_code"] == 137 != code:
            self.count("steps that were killed")
            assert data.get("output", value) in (value, "draft"), (kind, data)
        else:
            assert (data["exit_code"], data.get("output")) == (code, value if has_value else None), (kind, data)

    def run_relay(self, user, key):
        relay = self.relay.as_user(user)
        reply = self.send(lambda: relay.trigger({"key": key}, key=key, query="?wait=150"))
        assert reply.status == 202 or (self.under_kills and reply.status == 200), reply.raw
        run, path = reply.json, f"/runs/{reply.json['run_id']}"
        while self.under_kills and run["status"] == "failed":
            assert "137" in run["error"], run
            self.count("runs that were resumed after a kill")
            self.send(lambda: relay.call("POST", path + "/resume"))
            run = self.send(lambda: relay.call("GET", path + "?wait=150")).json
        assert (run["status"], run.get("result")) == ("completed", [key, "0.3"]), run
        self.runs.append((user, key, run["run_id"]))
        self.count("runs")

    def check_keys(self):
        """Each key still leads to its run and its result, and no node was finished twice."""
        for user, key, run in self.runs:
            relay = self.relay.as_user(user)
            again = relay.trigger({"key": key}, key=key, query="?wait=1")
            assert again.status == 200 and (again.json["run_id"], again.json["result"]) == (run, [key, "0.3"]), again
            assert [node for node, status in relay.attempts(run) if status == "completed"] == ["first", "out"]

    def send(self, request):
        for _ in range(2000):
            try:
                reply = request()
                if reply.status < 500:
                    return reply
                # It died under the command, or was killed again while it started.
                assert self.under_kills and b"launcher" in reply.raw, reply.raw
                self.count("requests that were lost with the launcher")
            except (OSError, http.client.HTTPException):
                assert self.under_kills
            time.sleep(0.1)
        raise AssertionError("the service never came back")
