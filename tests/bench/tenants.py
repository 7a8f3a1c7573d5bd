"""A request among 10,000 keys of 1,000 users against one alone, and triggers while 100,000 runs are backed up.

The further keys, secrets, quotas and runs are copies of real ones, written while the service is stopped.
"""

import hashlib
import json
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from bench import SMALL_STEP, medians, report, timed
from bench.runs import COPY_ATTEMPTS, COPY_RUNS, three_scripts
from support import Service
from support.operators import Operator

RUNS = 100_000


def requests(stack, users):
    service = stack.enter_context(Service())
    operator = Operator(service)
    key = operator.key("ann")
    operator.ok("secret", "set", "PIN", "--user", "ann", input="x")
    operator.ok("quota", "set", "--user", "ann", "--max-commands", 8)
    key.call("POST", "/api/run", {"source": SMALL_STEP})
    service.stop()
    tenants = service.state / "tenants"
    record, slots = (json.loads(file.read_text()) for file in (tenants / "keys" / key.id, service.state / "slots.json"))
    for user in (f"user-{n}" for n in range(users - 1)):
        shutil.copytree(tenants / "users/ann", tenants / "users" / user)
        shutil.copy(tenants / "quotas/ann", tenants / "quotas" / user)
        slots["numbers"][f"user:{user}"] = len(slots["numbers"]) + 1
        for digest in (hashlib.sha256(f"{user}{n}".encode()).hexdigest() for n in range(10)):
            (tenants / "keys" / digest[:16]).write_text(json.dumps(record | {"sha256": digest, "user": user}))
    (service.state / "slots.json").write_text(json.dumps(slots))
    service.start()
    key.port = service.port
    connection = stack.enter_context(closing(key.connect()))

    def ask(*request):
        assert key.call(*request, via=connection).status == 200

    return {
        "a small step": lambda: ask("POST", "/api/run", {"source": SMALL_STEP}),
        "the list of secrets": lambda: ask("GET", "/api/secrets"),
        "usage": lambda: ask("GET", "/api/usage"),
    }


def many_keys():
    with ExitStack() as stack:
        one, many = requests(stack, 1), requests(stack, 1000)
        for name in one:
            times = medians({"one": one[name], "many": many[name]}, 300, warm_up=300)
            report(f"{name}, among 10,000 keys", times["many"], times["one"], of="with one", at_most=1.1)


def backup():
    with Service() as service, ThreadPoolExecutor() as pool:
        relay = three_scripts(service)
        relay.result()
        service.stop()
        [folder] = (runs := service.docs / ".relay_runs").iterdir()
        with closing(sqlite3.connect(service.state / "relays/runs.db")) as store, store:
            store.execute(COPY_RUNS, [RUNS - 1])
            store.execute(COPY_ATTEMPTS)
            store.execute("UPDATE runs SET folder = ? || '/' || id", [str(runs)])
        for n in range(1, RUNS):
            shutil.copytree(folder, runs / f"copy-{n}")
        service.start()
        relay.result()
        file, waits, began = service.root / "backup", [], time.monotonic()
        writing = pool.submit(Operator(service).ok, "backup", file, timeout=1800)
        while not writing.done():
            waits.append(timed(relay.start))
            time.sleep(0.1)
        writing.result()
        report(f"a backup of {RUNS:,} runs, of {file.stat().st_size >> 20} MiB", time.monotonic() - began, unit="s")
        report(f"the slowest of {len(waits)} triggers meanwhile", max(waits), 1000, of="a second", at_most=1)


def main():
    many_keys()
    backup()
